/* One descriptor for each kind of processor. */
#pragma once

#include "arch/code_view.h"
#include "arch/registers.h"
#include "util/machine.h"

enum { REGISTER_UNUSED = -1, REGISTER_PC = -2 };

/* What the kernel saves for a signal: registers in DWARF's order, or in `order`. */
struct signal_frame {
    unsigned offset; /* of the first, from the stack pointer at the handler's return */
    unsigned count;  /* the interrupted address comes after them */
    const uint8_t *order;
};

struct processor {
    unsigned stack_pointer, frame_pointer; /* their DWARF numbers */
    /* A call leaves its return address in a register, and a frame pointer says nothing of SP. */
    bool has_link_register;
    uint64_t address_mask;      /* the other bits of a return address are its signature */
    uint64_t sampled_registers; /* a mask of perf's numbers; 0 if we unwind no stacks */
    /* From perf's number for a register to DWARF's, or to one of the two values above. */
    int (*register_number)(unsigned perf_number);
    /* Whether a thread with these registers of user mode is known to be in a system call. */
    bool (*is_in_call)(const struct registers *registers);

    /* Runs C code that has no unwind table to its return. REGISTERS are of no use if that fails. */
    bool (*run_to_return)(const struct code_view *code, const struct stack_window *stack,
                          struct registers *registers);
    /* Whether the code does nothing but jump. */
    bool (*is_jump)(const struct code_view *code);
    /* Whether the code is at, or within, the two instructions that end a signal handler. */
    bool (*is_signal_return)(const struct code_view *code);
    struct signal_frame signal_frame;
    /*
     * Whether this is a new thread, which is still in the code that its parent called. Register 0,
     * a system call's result, is known to be 0.
     */
    bool (*is_birth)(const struct code_view *code, const struct registers *registers);
    /*
     * If this is the return address in one of SBCL's detours to its allocator, the distance to
     * where that rejoins the function, which is negative. Otherwise 0.
     */
    int64_t (*detour_distance)(const struct code_view *code);
};

const struct processor *processor_of(enum machine machine);
