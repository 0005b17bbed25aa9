/* The machine state that a sample carries from its source to the unwinder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Registers go by their DWARF numbers. */
enum {
    X86_64_RAX = 0,
    X86_64_RCX = 2,
    X86_64_RBX = 3,
    X86_64_RSI = 4,
    X86_64_RBP = 6,
    X86_64_RSP = 7,
    X86_64_R10 = 10,
    X86_64_R13 = 13,
    AARCH64_FIRST_SBCL_FRAME = 26, /* CFP, before SBCL moved it to FP */
    AARCH64_SBCL_TOP = 27,
    AARCH64_FP = 29,
    AARCH64_LR = 30,
    AARCH64_SP = 31,
    REGISTER_COUNT = 32,
};

/* rbx, rbp and r12 to r15; x19 to x29. */
enum { X86_64_CALLEE_SAVED = 0xf048, AARCH64_CALLEE_SAVED = 0x3ff80000 };

#define AARCH64_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct registers {
    uint64_t pc;
    uint32_t known; /* bit N is set when values[N] is */
    uint64_t values[REGISTER_COUNT];
};

static inline bool registers_have(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT32_C(1) << number;
}

/* A copy of part of a thread's stack, in our byte order. */
struct stack_window {
    uint64_t start; /* in a sample, the stack pointer; 0 if no copy was asked for */
    const uint8_t *bytes;
    size_t size;
};

static inline bool stack_window_read(const struct stack_window *window, uint64_t address,
                                     uint64_t *word)
{
    if (window->size < sizeof *word || address - window->start > window->size - sizeof *word)
        return false;
    memcpy(word, window->bytes + (address - window->start), sizeof *word);
    return true;
}
