/* The stacks of a thread that is off the CPUs, read from outside. It is not disturbed. */
#pragma once

#include "perf/event.h"

#include <sys/types.h>

/* It is true only if the thread did not run while it was read. Free it with free(). */
struct sleeping_stack {
    struct registers registers; /* the address and the stack pointer */
    struct stack_window window;
    struct second_stack second; /* its window is empty if there is none */
};

/* Where a thread's stacks are to be found. Zeroed, it says that nothing is known. */
struct stack_places {
    size_t size; /* of the stack, from its pointer on; or 0 */
    const struct second_stack_layout *layout;
    uint64_t block; /* of the second stack; 0 if it has none */
};

struct sleeping_stack *sleeping_stack_read(pid_t pid, uint64_t sp, uint64_t pc,
                                           struct stack_places places);

/* Returns a sample that points into STACK. */
struct sample sleeping_stack_sample(const struct sleeping_stack *stack);
