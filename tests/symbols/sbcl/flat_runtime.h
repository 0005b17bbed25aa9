/* An SBCL whose memory is one buffer, which starts with the runtime's variables. */
#pragma once

#include "symbols/heap/runtime.h"
#include "symbols/sbcl/layout.h"

#include <string.h>

enum {
    FLAT_START = 0x10000,
    FLAT_SIZE = 1 << 24,              /* what the buffer does not cover reads as zeros */
    FLAT_MISSING = FLAT_START + 0xf8, /* a word with a bit for each variable that is not there */
    FLAT_GENERATIONS = FLAT_START + 0x100,
    FLAT_GENERATIONS_SIZE = (PSEUDO_STATIC_GENERATION + 2) * GENERATION_RECORD_BYTES,
};

struct flat_memory {
    const uint8_t *bytes;
    size_t size;
    void (*before_read)(struct flat_memory *memory); /* may be NULL */
};

static inline uint64_t flat_variable(enum sbcl_variable variable)
{
    return FLAT_START + variable * WORD_BYTES;
}

static inline bool flat_read(void *context, uint64_t address, void *to, size_t size)
{
    struct flat_memory *memory = context;
    if (memory->before_read)
        memory->before_read(memory);
    uint64_t offset = address - FLAT_START;
    if (offset >= FLAT_SIZE)
        return false;
    memset(to, 0, size);
    if (offset < memory->size)
        memcpy(to, memory->bytes + offset, MIN(size, memory->size - offset));
    return true;
}

static inline struct lisp_runtime flat_runtime(struct flat_memory *memory)
{
    struct lisp_runtime runtime = {.reader = {flat_read, memory}, .version = "9.9.9"};
    uint64_t missing;
    flat_read(memory, FLAT_MISSING, &missing, sizeof missing);
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        if (!(missing >> i & 1))
            runtime.variables[i] = (struct runtime_variable){flat_variable(i), WORD_BYTES};
    runtime.variables[VARIABLE_GENERATIONS] =
        (struct runtime_variable){FLAT_GENERATIONS, FLAT_GENERATIONS_SIZE};
    return runtime;
}
