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

/* Sets the addresses between which the stack lies. Returns false if the block cannot be read. */
static bool find_second(pid_t pid, struct stack_places place, struct second_stack *second,
                        uint64_t *low, uint64_t *high)
{
    const struct second_stack_layout *layout = place.layout;
    if (process_read(pid, place.block + layout->block_start, second->block, sizeof second->block) !=
        sizeof second->block)
        return false;
    if (layout->grows_up) {
        *low = 0;
        *high = second->block[EXIT_TOP] + BYTES_ABOVE_TOP;
        return layout->block_start && second->block[EXIT_TOP];
    }
    uint64_t bounds = second->block[layout->bounds / sizeof(uint64_t)];
    *low = read_word(pid, bounds + layout->low);
    *high = read_word(pid, bounds + layout->high);
    return true;
}

/* What lies below a stack may not be there. The copy then starts at a later page. */
static void read_second(pid_t pid, struct stack_places place, uint8_t *bytes,
                        struct second_stack *second)
{
    uint64_t low, high;
    if (!find_second(pid, place, second, &low, &high))
        return;
    for (uint64_t start = high - MIN(high - low, WIDE_STACK); start < high;
         start = (start | (SMALLEST_PAGE - 1)) + 1) {
        if (process_read(pid, start, bytes, high - start) == high - start) {
            second->window = (struct stack_window){start, bytes, high - start};
            return;
        }
    }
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
