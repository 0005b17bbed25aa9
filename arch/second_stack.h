/*
 * A sample copies only the stack that the stack pointer is in. A Lisp that runs C on another stack
 * than its own has a second one, with the Lisp callers on it.
 *
 * Such a Lisp keeps a block for each thread, to which a register points (on x86-64, the base of
 * GS). The block leads to the bounds of the second stack. Where that stack ends cannot always be
 * told from outside, so a copy holds its oldest part, and the unwinder finds its own way in.
 */
#pragma once

#include "arch/registers.h"

enum { THREAD_BLOCK_BYTES = 192 };

/* Offsets in bytes. The stack grows down. */
struct second_stack_layout {
    uint16_t bounds;    /* in the block, of a pointer to what holds these two: */
    uint16_t low, high; /* the addresses of the stack's ends */
};

struct second_stack {
    uint64_t time;                                         /* when it was copied */
    uint64_t block[THREAD_BLOCK_BYTES / sizeof(uint64_t)]; /* the start of it */
    struct stack_window window;
};
