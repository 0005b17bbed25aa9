/*
 * A stand-in for CCL's kernel, where there is none. It runs the rig's images, given with -I or
 * appended to it, at the same addresses and with the same structures around them.
 */
#include "kernel.h"

#include <asm/prctl.h>
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IMAGE_BASE 0x300000000000
#define STACK_SIZE (1 << 20)
#define SIGNAL_STACK_SIZE (1 << 16)
#define PAGED(size) (((size) + 4095) & ~(word)4095)

extern char spjump_start[], ret1valn[], nvalret[], popj[];
void start_lisp(void);
void switch_to_foreign_stack(word stack, void (*handler)(ucontext_t *), ucontext_t *context);

/* The images find these two by name. */
word xNewThread(void);
void signal_semaphore(sem_t *semaphore);

word lisp_nil = NIL;
struct area *generations[TENURED + 1];
static struct area areas = {.previous = &areas, .next = &areas};
static __thread word current_tcr, signal_stack;

/* At a place of the system's choice if ADDRESS is 0, and of zeros if FILE is -1. */
static word map(word address, word size, int protection, int file, word offset)
{
    int flags = MAP_PRIVATE | (address ? MAP_FIXED : 0) | (file < 0 ? MAP_ANONYMOUS : 0);
    void *memory = mmap((void *)address, PAGED(size), protection, flags, file, (off_t)offset);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    return (word)memory;
}

static word fresh(word size)
{
    return map(0, size, PROT_READ | PROT_WRITE, -1, 0);
}

/* The list is in falling order of kind, and the newest of a kind comes first. */
static struct area *add_area(word kind, word low, word size)
{
    struct area *next = areas.next, *area = (struct area *)fresh(sizeof *area);
    while (next->boxed_kind > 8 * kind)
        next = next->next;
    *area = (struct area){.previous = next->previous, .next = next, .boxed_kind = 8 * kind};
    area->low = low;
    area->high = area->active = low + size;
    return area->previous->next = next->previous = area;
}

static void add_generations(word low, word size)
{
    static const word thresholds[] = {2 << 20, 4 << 20, 8 << 20, 0};
    static const int order[] = {2, 1, TENURED, NURSERY};
    for (int i = 0; i <= TENURED; i++)
        generations[order[i]] = add_area(DYNAMIC, low, order[i] == NURSERY ? size : 0);
    for (int i = 0; i <= TENURED; i++) {
        generations[i]->threshold = thresholds[i];
        generations[i]->older = i < TENURED ? generations[i + 1] : NULL;
        generations[i]->younger = i > NURSERY ? generations[i - 1] : NULL;
    }
    AT(GLOBAL_HEAP_START) = low;
    AT(GLOBAL_HEAP_END) = generations[NURSERY]->high = low + HEAP_LIMIT;
    AT(GLOBAL_TENURED_AREA) = (word)generations[TENURED];
    tenure_to_area(TENURED);
}

static void load_image(const char *path)
{
    static const word starts[] = {[STATIC] = 0x12000,
                                  [READ_ONLY] = IMAGE_BASE,
                                  [MANAGED] = IMAGE_BASE + (1UL << 30),
                                  [DYNAMIC] = IMAGE_BASE + (1UL << 37)};
    struct {
        word boxed_kind, area, size, unused;
    } sections[4];
    int32_t distance;
    int file = open(path, O_RDONLY);
    off_t end = lseek(file, 0, SEEK_END);
    if (pread(file, &distance, 4, end - 4) != 4 || distance >= 0 ||
        pread(file, sections, sizeof sections, end + distance + 64) != sizeof sections)
        errx(1, "%s is no image", path);
    word offset = (word)(end + distance) + 4096;
    for (int i = 0; i < 4; offset += PAGED(sections[i++].size)) {
        word kind = sections[i].boxed_kind / 8, size = sections[i].size;
        int protection = PROT_READ | PROT_EXEC | (kind == READ_ONLY ? 0 : PROT_WRITE);
        if (kind == DYNAMIC)
            map(starts[kind], HEAP_LIMIT, protection, -1, 0);
        map(starts[kind], size, protection, file, offset);
        if (kind == DYNAMIC)
            add_generations(starts[kind], size);
        else
            add_area(kind, starts[kind], size);
    }
}

static void signal_handler(ucontext_t *context)
{
    word tcr = current_tcr, link[2] = {(word)context, AT(tcr + TCR_TRAPS)};
    sigset_t all;
    AT(tcr + TCR_PENDING_TRAP) = (word)context;
    AT(tcr + TCR_VALENCE) = ENTERING_TRAP;
    pthread_sigmask(SIG_SETMASK, &context->uc_sigmask, NULL);
    AT(tcr + TCR_TRAPS) = (word)link;
    AT(tcr + TCR_PENDING_TRAP) = 0;
    AT(tcr + TCR_VALENCE) = IN_C;
    handle_exception(tcr, context);
    AT(tcr + TCR_PENDING_TRAP) = (word)context;
    AT(tcr + TCR_TRAPS) = link[1];
    AT(tcr + TCR_VALENCE) = LEAVING_TRAP;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    AT(tcr + TCR_VALENCE) = IN_LISP;
    AT(tcr + TCR_PENDING_TRAP) = 0;
}

/* Moves the signal's frame to the C stack, keeping its alignment, and goes on there. */
static void altstack_signal_handler(int number, siginfo_t *information, void *context)
{
    (void)number, (void)information;
    word frame = (word)context - 8, top = signal_stack + SIGNAL_STACK_SIZE;
    word shift = ((AT(current_tcr + TCR_FOREIGN_SP) - 128) & ~(word)63) - top;
    ucontext_t *copy = (ucontext_t *)((word)context + shift);
    memcpy((void *)(frame + shift), (void *)frame, top - frame);
    copy->uc_mcontext.fpregs = (fpregset_t)((word)copy->uc_mcontext.fpregs + shift);
    switch_to_foreign_stack(frame + shift, signal_handler, copy);
}

static word add_stack(word tcr, int field, word kind, word low)
{
    struct area *area = add_area(kind, low, STACK_SIZE);
    area->owner = tcr;
    AT(tcr + field) = (word)area;
    return area->high;
}

static word new_tcr(void)
{
    word tcr = fresh(TCR_SIZE), first = AT(GLOBAL_INITIAL_TCR) ?: tcr;
    AT(tcr + TCR_SELF) = AT(tcr + TCR_PREVIOUS) = tcr;
    AT(tcr + TCR_PREVIOUS) = AT(first + TCR_PREVIOUS);
    AT(tcr + TCR_NEXT) = first;
    AT(AT(first + TCR_PREVIOUS) + TCR_NEXT) = tcr;
    AT(first + TCR_PREVIOUS) = tcr;
    AT(tcr + TCR_LISP_RSP) = add_stack(tcr, TCR_LISP_STACK, LISP_STACK, fresh(STACK_SIZE)) - 8;
    AT(tcr + TCR_TEMP_SP) = add_stack(tcr, TCR_TEMP_STACK, TEMP_STACK, fresh(STACK_SIZE));
    AT(tcr + TCR_FREE) = AT(tcr + TCR_FREE_LIMIT) = -16;
    AT(tcr + TCR_VALENCE) = IN_C;
    AT(tcr + TCR_VALUES) = fresh(AT(tcr + TCR_VALUES_SIZE) = 1024);
    for (word index = 16; index < 1024; index += 8)
        AT(AT(tcr + TCR_VALUES) + index) = 0x42; /* not bound in this thread */
    AT(tcr + TCR_ACTIVATE) = fresh(sizeof(sem_t));
    sem_init((sem_t *)AT(tcr + TCR_ACTIVATE), 0, 0);
    return tcr;
}

void signal_semaphore(sem_t *semaphore)
{
    sem_post(semaphore);
}

static void *lisp_thread_entry(void *tcr)
{
    current_tcr = (word)tcr;
    signal_stack = fresh(SIGNAL_STACK_SIZE);
    sigaltstack(&(stack_t){.ss_sp = (void *)signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    AT(current_tcr + TCR_THREAD_ID) = (word)gettid();
    syscall(SYS_arch_prctl, ARCH_SET_GS, tcr);
    add_stack(current_tcr, TCR_C_STACK, C_STACK, (word)__builtin_frame_address(0) - STACK_SIZE);
    sem_wait((sem_t *)AT(current_tcr + TCR_ACTIVATE));
    start_lisp();
    return NULL;
}

word xNewThread(void)
{
    word tcr = new_tcr();
    pthread_t thread;
    pthread_create(&thread, NULL, lisp_thread_entry, (void *)tcr);
    while (!AT(tcr + TCR_C_STACK))
        sched_yield();
    return tcr;
}

int main(int argc, char **argv)
{
    static void *const imports[] = {[6] = dlopen, [7] = dlsym};
    load_image(argc == 3 && strcmp(argv[1], "-I") == 0 ? argv[2] : "/proc/self/exe");
    memcpy((void *)map(0x15000, 4096, PROT_READ | PROT_WRITE, -1, 0), spjump_start, 4096);
    AT(GLOBAL_IMPORTS) = (word)imports;
    AT(GLOBAL_RET1VALN) = (word)ret1valn;
    AT(GLOBAL_LEXPR_RETURN) = (word)nvalret;
    AT(GLOBAL_LEXPR_RETURN1V) = (word)popj;
    AT(GLOBAL_ALL_AREAS) = (word)&areas;
    AT(GLOBAL_HOST_PLATFORM) = 8 * 0x51;

    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK};
    action.sa_sigaction = altstack_signal_handler;
    sigfillset(&action.sa_mask);
    sigaction(SIGSEGV, &action, NULL);

    word tcr = AT(GLOBAL_INITIAL_TCR) = new_tcr(), toplevel = FIXED_SYMBOL(16) + VALUE_CELL;
    AT(AT(tcr + TCR_LISP_RSP)) = AT(toplevel);
    AT(toplevel) = NIL;
    signal_semaphore((sem_t *)AT(tcr + TCR_ACTIVATE));
    lisp_thread_entry((void *)tcr);
}
