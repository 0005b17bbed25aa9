/* The C functions that the images call. Each image loads a copy of this library. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* They are found by name, so they have no header. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* Keeps the call before it from becoming a jump, and a loop around it from going away. */
#define STAY() __asm__ volatile("")

#define SPINNER(name)                                                                              \
    void name(long turns)                                                                          \
    {                                                                                              \
        while (turns-- > 0)                                                                        \
            STAY();                                                                                \
    }

#define CALLER(name, callee)                                                                       \
    void name(long turns)                                                                          \
    {                                                                                              \
        callee(turns);                                                                             \
        STAY();                                                                                    \
    }

SPINNER(rig_inner)
CALLER(rig_middle, rig_inner)
CALLER(rig_outer, rig_middle)
SPINNER(rig_left)
SPINNER(rig_right)

/* As CCL's trampolines: the callback's number in %r11, then the subprimitive. */
void callback_trampoline(long turns);
__asm__(".text; .type callback_trampoline, @function; callback_trampoline: .cfi_startproc\n"
        "xor %r11d, %r11d; jmp *0x15290\n"
        ".cfi_endproc; .size callback_trampoline, . - callback_trampoline");
CALLER(rig_call_back, callback_trampoline)

static long slept;

/* Microseconds of work and of rig_sleep, so that a busy machine does not shorten a run. */
static long used(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000 + slept;
}

void rig_sleep(long microseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
    slept += microseconds;
}

int rig_expired(long microseconds)
{
    return used() >= microseconds;
}

/* True once in each period. */
int rig_tick(long period)
{
    static long last;
    long now = used();
    if (now - last < period)
        return 0;
    last = now;
    return 1;
}

void rig_ready(void)
{
    dprintf(STDOUT_FILENO, "READY\n");
}

void rig_read(char *buffer, size_t size)
{
    dprintf(STDOUT_FILENO, "read %zd\n", read(STDIN_FILENO, buffer, size));
}

/* Covers the read-only, managed static and dynamic areas, less the addresses of C's objects. */
void rig_checksum(void)
{
    enum { NEXT = 1, LOW = 2, ACTIVE = 4, KIND = 7 };
    uint64_t sum = 0;
    uint64_t *const *areas = *(uint64_t ***)0x12f18;
    for (void *const *area = (void *)areas[NEXT]; area[KIND]; area = area[NEXT]) {
        uintptr_t kind = (uintptr_t)area[KIND] / 8;
        if (kind != 4 && kind != 7 && kind != 9)
            continue;
        for (const uint64_t *word = area[LOW]; word != area[ACTIVE]; word++)
            sum = sum * 1000003 + (*word >> 44 == 7 || *word >> 47 == 7 ? 1 : *word);
    }
    dprintf(STDOUT_FILENO, "heap %016" PRIx64 ", %" PRIu64 " collections\n", sum,
            *(uint64_t *)0x12f58 / 8);
}

void rig_exit(int status)
{
    dprintf(STDOUT_FILENO, "DONE\n");
    _exit(status);
}
