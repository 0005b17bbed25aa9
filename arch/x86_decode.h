/*
 * Just enough of an x86-64 decoder to follow the stack and frame pointers: the length of any
 * ordinary instruction, and the meaning of those that move them. Every stack depends on it, so it
 * does not use capstone, which is optional.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum x86_operation {
    X86_OTHER,
    X86_PUSH,  /* operand */
    X86_POP,   /* operand */
    X86_LOAD,  /* reg = operand, 64 bits */
    X86_STORE, /* operand = reg, 64 bits */
    X86_LEA,   /* reg = the operand's address */
    X86_ADD,   /* operand += immediate; also for SUB */
    X86_AND,   /* operand &= immediate */
    X86_LEAVE,
    X86_SET_CARRY,
    X86_CALL,
    X86_JUMP,   /* to the operand; without one, by `immediate` from the next instruction */
    X86_BRANCH, /* conditional, by `immediate` */
    X86_RETURN,
    X86_TRAP,
};

enum { X86_NO_REGISTER = 0xff };

/* Registers go by their DWARF numbers. */
struct x86_operand {
    enum { X86_NONE, X86_REGISTER, X86_MEMORY } kind;
    uint8_t base, index, scale; /* a register operand is `base`; RIP is X86_NO_REGISTER */
    int32_t displacement;
};

struct x86_instruction {
    enum x86_operation operation;
    uint8_t length;
    uint8_t reg;
    struct x86_operand operand;
    int64_t immediate;
};

/* Returns false if the SIZE bytes at CODE do not start with a whole instruction that we know. */
bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction);
