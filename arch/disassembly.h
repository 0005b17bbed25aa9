/* Machine code as text, by capstone. */
#pragma once

#include "util/error.h"
#include "util/machine.h"
#include "util/vector.h"

struct machine_code {
    enum machine machine;
    uint64_t address;
    const uint8_t *bytes;
    uint32_t size;
    bool is_lisp;
};

struct instruction {
    uint32_t offset, size;
    bool is_call; /* a system call too */
    char text[96];
};

typedef VECTOR(struct instruction) instruction_vector;

/*
 * Appends instructions that cover all of CODE. STARTS has a flag for each byte, which is set where
 * an instruction is known to start; more may be set. Lisp keeps data among its instructions: what
 * cannot be decoded or would run over such a start is given as bytes. Fails only as
 * ERROR_UNSUPPORTED.
 */
MUST_CHECK struct error *disassemble(const struct machine_code *code, bool *starts,
                                     instruction_vector *instructions);
