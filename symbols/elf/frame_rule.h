/* One row of an unwind table, in a form that is quick to apply. See frame_rule_apply. */
#pragma once

#include "symbols/elf/module.h"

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
