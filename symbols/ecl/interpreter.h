/*
 * A C function that runs bytecode, with one frame of its own for each call of a Lisp function. A
 * slot of that frame holds the address of the function's object, under which the journal names it.
 */
#pragma once

#include "arch/processor.h"

struct interpreter;

/*
 * CODE is the SIZE bytes of x86-64 code at START, and the slot lies SLOT_DEPTH bytes below the
 * canonical frame address. Returns NULL if it cannot be told from where on the slot is filled.
 */
struct interpreter *interpreter_create(uint64_t start, const uint8_t *code, size_t size,
                                       uint32_t slot_depth);
void interpreter_destroy(struct interpreter *interpreter);

struct interpreter_frame {
    uint64_t pc; /* within the instruction that is running, or calling */
    uint64_t stack_pointer, cfa;
};

/*
 * Finds the object that FRAME is running. Returns false if FRAME is not the interpreter's, or if
 * its slot may hold what an earlier call has left there.
 */
bool interpreter_object(const struct interpreter *interpreter, const struct stack_window *stack,
                        struct interpreter_frame frame, uint64_t *object);
