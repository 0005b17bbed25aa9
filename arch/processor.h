/* One descriptor for each kind of processor. */
#pragma once

#include "arch/registers.h"
#include "util/machine.h"

enum { REGISTER_UNUSED = -1, REGISTER_PC = -2 };

struct processor {
    unsigned stack_pointer, frame_pointer; /* their DWARF numbers */
    uint64_t sampled_registers;            /* a mask of perf's numbers; 0 if we unwind no stacks */
    /* From perf's number for a register to DWARF's, or to one of the two values above. */
    int (*register_number)(unsigned perf_number);
    /* Whether a thread with these registers of user mode is known to be in a system call. */
    bool (*is_in_call)(const struct registers *registers);
};

const struct processor *processor_of(enum machine machine);
