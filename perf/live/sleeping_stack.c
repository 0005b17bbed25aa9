#include "perf/live/sleeping_stack.h"

#include "perf/live/sampler.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* The file says "running", or ends with the stack pointer and the address of a blocked thread. */
static bool read_position(pid_t pid, pid_t tid, uint64_t *sp, uint64_t *pc)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid);
    AUTO_CLOSE int descriptor = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? -1 : read(descriptor, text, sizeof text - 1);
    if (size < 0)
        return false;
    text[size] = '\0';
    *sp = *pc = 0;
    for (char *at = text; (at = strchr(at, ' '));) {
        *sp = *pc;
        *pc = strtoull(at + 1, &at, 16);
    }
    return *sp != 0;
}

/* Returns 0 if it cannot be read. */
static uint64_t read_word(pid_t pid, uint64_t address)
{
    uint64_t word = 0;
    process_read(pid, address, &word, sizeof word);
    return word;
}

static void read_second(pid_t pid, struct second_stack_place place, uint8_t *bytes,
                        struct second_stack *second)
{
    if (process_read(pid, place.block, second->block, sizeof second->block) != sizeof second->block)
        return;
    uint64_t bounds = second->block[place.layout->bounds / sizeof(uint64_t)];
    uint64_t high = read_word(pid, bounds + place.layout->high);
    uint64_t room = high - read_word(pid, bounds + place.layout->low);
    uint64_t start = high - MIN(room, WIDE_STACK);
    second->window =
        (struct stack_window){start, bytes, process_read(pid, start, bytes, high - start)};
}

struct sleeping_stack *sleeping_stack_read(pid_t pid, pid_t tid, struct second_stack_place place)
{
    uint64_t from = clock_now(), sp, pc;
    errno = 0;
    if (!read_position(pid, tid, &sp, &pc))
        return NULL;
    struct sleeping_stack *seen =
        reallocate(NULL, 1, sizeof *seen + (place.block ? 2 : 1) * WIDE_STACK);
    uint8_t *bytes = (uint8_t *)(seen + 1);
    *seen = (struct sleeping_stack){from, .pc = pc, .second.time = from};
    seen->window = (struct stack_window){sp, bytes, process_read(pid, sp, bytes, WIDE_STACK)};
    if (place.block)
        read_second(pid, place, bytes + WIDE_STACK, &seen->second);
    seen->to = clock_now();
    return seen;
}
