/*
 * A sample copies only the stack that the stack pointer is in. A Lisp that runs C on another stack
 * than its own has a second one, with the Lisp callers on it. Such a Lisp keeps a block for each
 * thread, which helps to find that stack.
 *
 * CCL's grows down. The base of GS points to the block, which leads to the stack's bounds. Where
 * it ends cannot always be told from outside, so a copy holds its oldest part.
 *
 * That of SBCL on aarch64 grows up. Its top is in a register, or in the block while C runs, so a
 * copy holds its newest part. Either way, a copy is of the highest addresses.
 */
#pragma once

#include "arch/registers.h"

enum { THREAD_BLOCK_BYTES = 192 };

/* The words of a block whose stack grows up. The top is 0 while Lisp runs. */
enum { EXIT_FRAME, EXIT_TOP };
/* A frame starts at the top before the top has moved. */
enum { BYTES_ABOVE_TOP = 16 };

/* Offsets are in bytes. */
struct second_stack_layout {
    uint16_t grows_up; /* a whole field, so that layouts can be compared as bytes */

    /* If it grows down. */
    uint16_t bounds;    /* in the block, of a pointer to what holds these two: */
    uint16_t low, high; /* the addresses of the stack's ends */

    /* If it grows up. All but the first are 0 while they are not known. */
    uint8_t top_register, frame_register;
    uint16_t block_slot;  /* from the thread pointer, of a pointer to the Lisp's thread */
    uint16_t block_start; /* from there */
};

struct second_stack {
    uint64_t time;                                         /* when it was copied */
    uint64_t block[THREAD_BLOCK_BYTES / sizeof(uint64_t)]; /* the start of it */
    struct stack_window window;
};
