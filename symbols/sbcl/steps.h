/* The part of SBCL's step that differs between processors. */
#pragma once

#include "symbols/unwind/walk.h"

/* The words of one frame, in the order in which its function takes them into use. */
struct frame_variables {
    const struct stack_window *stack;
    uint64_t first;
    int64_t stride;
    uint64_t count;
};

struct sbcl_steps {
    enum frame_step (*step)(struct walk *walk, const struct location *location);
    size_t (*step_in_chain)(struct walk *walk, size_t index);
    /* Of the frame that the walk has returned to. Returns false if they cannot be had. */
    bool (*find_variables)(const struct walk *walk, struct frame_variables *variables);
};

extern const struct sbcl_steps sbcl_x86_steps, sbcl_aarch64_steps;

/* As `read_layout` of struct lisp, for aarch64. */
bool sbcl_read_layout(struct module *module, struct second_stack_layout *layout);
