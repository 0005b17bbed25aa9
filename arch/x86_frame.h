/*
 * Finds the caller of x86-64 code that has no unwind table, from the code itself.
 *
 * A frame is *settled* when RBP points at the caller's RBP, with the return address above it. It is
 * not so in a prologue, in an epilogue, or in a routine that makes no frame. Nor is it in SBCL's
 * call sequence, where the caller points RBP at the callee's frame before the call, and the callee
 * then moves the return address into it with POP [RBP+8].
 */
#pragma once

#include "arch/code_view.h"
#include "arch/registers.h"

enum x86_outcome {
    X86_SETTLED,  /* as far as the code tells. The registers now describe the settled frame. */
    X86_RETURNED, /* the registers are now the caller's */
    /* The same, but if the caller's code is x86_is_calling, RBP is still the callee's frame. */
    X86_FORWARDED,
    X86_BEYOND_WINDOW,
};

/* Runs the code ahead of REGISTERS on a copy of the machine, until the frame's state is plain. */
enum x86_outcome x86_find_caller(const struct code_view *code, const struct stack_window *stack,
                                 struct registers *registers);

/* Whether, at this address, SBCL code has already pointed RBP at the frame of its next callee. */
bool x86_is_calling(const struct code_view *code);

/* Whether the instruction here is SBCL's entry, before which the frame has no return address. */
bool x86_is_entering(const struct code_view *code);

/* These four are as in struct processor. */
bool x86_is_jump(const struct code_view *code);
bool x86_is_signal_return(const struct code_view *code);
bool x86_is_birth(const struct code_view *code, const struct registers *registers);
int64_t x86_detour_distance(const struct code_view *code);

/* The bytes that an SBCL function keeps below its frame pointer; 0 if its start does not say. */
uint64_t x86_frame_size(const struct code_view *code);

/* The same for a C function, at least, once it has got to the code's offset. */
uint64_t x86_c_frame_size(const struct code_view *code);
