/* How to get from a frame to its caller at one address: a row of an unwind table, quick to apply.
 */
#pragma once

#include "arch/processor.h"

#include <elfutils/libdw.h>

/* How to get one value of the caller. CFA is the canonical frame address. */
struct recovery {
    enum {
        RECOVER_NOTHING,
        RECOVER_SAVED,      /* from memory at the CFA plus `offset` */
        RECOVER_REGISTER,   /* register `source` plus `offset` */
        RECOVER_EXPRESSION, /* by `operations` */
    } kind : 8;
    uint8_t target; /* the register that it sets */
    uint8_t source;
    uint8_t operation_count;
    int32_t offset;
    const Dwarf_Op *operations;
};

struct frame_rule {
    enum machine machine;
    bool is_signal_frame;
    uint32_t unchanged; /* a bit for each register that keeps its value */
    uint32_t count;
    struct recovery cfa, return_address;
    struct recovery registers[]; /* COUNT of them */
};

enum frame_step {
    STEP_CALLER,        /* the registers are the caller's, and pc is a return address */
    STEP_INTERRUPTED,   /* this was a signal frame: pc is the instruction that was interrupted */
    STEP_OUTERMOST,     /* the frame has no caller */
    STEP_BEYOND_WINDOW, /* the return address lies outside the copy of the stack */
    STEP_FAILED,
};

/* Changes REGISTERS only for STEP_CALLER and STEP_INTERRUPTED. Those it cannot recover are unknown.
 */
enum frame_step frame_rule_apply(const struct frame_rule *rule, const struct stack_window *stack,
                                 struct registers *registers);
