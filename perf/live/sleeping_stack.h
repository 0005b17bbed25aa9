/* The stacks of a thread that is asleep, read from outside. It is not disturbed. */
#pragma once

#include "arch/second_stack.h"

#include <sys/types.h>

/* It is true only if the thread slept all the time from `from` to `to`. Free it with free(). */
struct sleeping_stack {
    uint64_t from, to;
    uint64_t pc;
    struct stack_window window;
    struct second_stack second; /* its window is empty if there is none */
};

/* Where a thread's second stack is to be found. */
struct second_stack_place {
    const struct second_stack_layout *layout;
    uint64_t block; /* 0 if it has none */
};

/* Returns NULL if the thread is running, or cannot be read; errno then tells why, or is 0. */
struct sleeping_stack *sleeping_stack_read(pid_t pid, pid_t tid, struct second_stack_place place);
