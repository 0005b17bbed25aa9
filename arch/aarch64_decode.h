/* What an aarch64 instruction does to the whole-word registers, as far as unwinding needs it. */
#pragma once

#include "arch/code_view.h"

enum { AARCH64_INSTRUCTION = 4, AARCH64_ZERO = 32 /* XZR, which shares its code with SP */ };

enum aarch64_operation {
    AARCH64_OTHER, /* may overwrite `first` and `second`, and nothing else that we follow */
    AARCH64_ADD,   /* first = base + offset; MOV is one */
    AARCH64_LOAD,  /* of `first`, and of `second` from the next word */
    AARCH64_STORE,
    AARCH64_LOAD_LITERAL, /* of `first`, from among the code */
    AARCH64_BRANCH,       /* on a condition, by `offset` */
    /* These three go by `offset`, or to the register `base` if that is not AARCH64_ZERO. */
    AARCH64_JUMP,
    AARCH64_CALL,
    AARCH64_RETURN,
    AARCH64_SYSTEM_CALL,
    AARCH64_TRAP, /* also what lies outside the code */
};

struct aarch64_instruction {
    enum aarch64_operation operation;
    unsigned first, second, base; /* AARCH64_ZERO where there is none */
    int64_t offset;
    int64_t advance; /* what an access to memory adds to `base` */
    uint32_t bits;
};

/* The instruction that is INDEX after the code's own, or before it. */
struct aarch64_instruction aarch64_decode(const struct code_view *code, int64_t index);
