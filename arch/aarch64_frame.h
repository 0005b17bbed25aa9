/*
 * Finds the caller of aarch64 code that has no unwind table, from the code itself.
 *
 * A call leaves its return address in the link register, LR, and a callee that makes calls of its
 * own saves that. SBCL's frames are on a second stack, which grows up. Its register CFP points at
 * the caller's CFP, with the return address above it. The caller points CFP at the new frame just
 * before the call, and the callee's first instruction saves LR there.
 */
#pragma once

#include "arch/code_view.h"
#include "arch/second_stack.h"

enum aarch64_outcome {
    AARCH64_LOST,
    AARCH64_RETURNED,  /* the registers are now the caller's */
    AARCH64_FORWARDED, /* the same, if the jump that ended the run was a tail call */
};

/*
 * Runs the code ahead of REGISTERS on a copy of the machine, until it leaves. SECOND, a copy of
 * another stack, may be NULL. REGISTERS are left alone if the way is lost.
 */
enum aarch64_outcome aarch64_find_caller(const struct code_view *code,
                                         const struct stack_window *stack,
                                         const struct stack_window *second,
                                         struct registers *registers);

enum aarch64_phase {
    AARCH64_SETTLED,   /* CFP is this function's frame, which is whole */
    AARCH64_ENTERING,  /* the frame lacks its return address, which is in LR */
    AARCH64_CALLING,   /* CFP is already the callee's frame */
    AARCH64_RETURNING, /* CFP is already the caller's frame, and LR the address there */
};

/* How far an SBCL function is with its frame. CFP is the number of that register. */
enum aarch64_phase aarch64_phase(const struct code_view *code, unsigned cfp);

/* Whether the instruction before this address is a call. */
bool aarch64_follows_call(const struct code_view *code);

/* Whether this is where SBCL code goes on after it has noted the end of a foreign call. */
bool aarch64_follows_foreign_call(const struct code_view *code,
                                  const struct second_stack_layout *layout);

/* Completes LAYOUT from SBCL's call_into_lisp, at whose start CODE is. Returns false if it fails.
 */
bool aarch64_read_layout(const struct code_view *code, struct second_stack_layout *layout);

/* These four are as in struct processor. */
bool aarch64_is_jump(const struct code_view *code);
bool aarch64_is_signal_return(const struct code_view *code);
bool aarch64_is_birth(const struct code_view *code, const struct registers *registers);
int64_t aarch64_detour_distance(const struct code_view *code);
