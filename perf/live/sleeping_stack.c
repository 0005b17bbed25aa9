#include "perf/live/sleeping_stack.h"

#include "perf/live/sampling.h"
#include "util/process.h"

/* Returns 0 if it cannot be read. */
static uint64_t read_word(pid_t pid, uint64_t address)
{
    uint64_t word = 0;
    process_read(pid, address, &word, sizeof word);
    return word;
}

static void read_second(pid_t pid, struct stack_places place, uint8_t *bytes,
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

struct sleeping_stack *sleeping_stack_read(pid_t pid, uint64_t sp, uint64_t pc,
                                           struct stack_places places)
{
    size_t size = places.size ?: WIDE_STACK;
    struct sleeping_stack *seen =
        reallocate(NULL, 1, sizeof *seen + size + (places.block ? WIDE_STACK : 0));
    uint8_t *bytes = (uint8_t *)(seen + 1);
    *seen = (struct sleeping_stack){.registers.pc = pc, .second.time = clock_now()};
    registers_set(&seen->registers, processor_of(MACHINE_HOST)->stack_pointer, sp);
    seen->window = (struct stack_window){sp, bytes, process_read(pid, sp, bytes, size)};
    if (places.block)
        read_second(pid, places, bytes + size, &seen->second);
    return seen;
}

struct sample sleeping_stack_sample(const struct sleeping_stack *stack)
{
    return (struct sample){.period = 1,
                           .is_asleep = true,
                           .user = {&stack->registers.pc, 1},
                           .registers = &stack->registers,
                           .stack = stack->window,
                           .second_stack = stack->second.window.size ? &stack->second : NULL};
}
