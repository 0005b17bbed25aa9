/* A CCL whose memory is one buffer: its static space, and then the start of its heap. */
#pragma once

#include "symbols/ccl/areas.h"

#include <string.h>

enum {
    FLAT_HEAP_SIZE = 1 << 16, /* what the buffer does not cover reads as zeros */
    FLAT_FIRST_UNMARKED = CCL_STATIC_SPACE,
};

struct ccl_memory {
    const uint8_t *bytes;
    size_t size;
    void (*before_read)(struct ccl_memory *memory); /* may be NULL */
};

/* Returns SIZE_MAX for an address that is not there. */
static inline size_t ccl_flat_offset(uint64_t address)
{
    if (address - CCL_STATIC_SPACE < CCL_STATIC_SIZE)
        return address - CCL_STATIC_SPACE;
    return address - CCL_HEAP_BASE < FLAT_HEAP_SIZE ? CCL_STATIC_SIZE + (address - CCL_HEAP_BASE)
                                                    : SIZE_MAX;
}

static inline bool ccl_flat_read(void *context, uint64_t address, void *to, size_t size)
{
    struct ccl_memory *memory = context;
    if (memory->before_read)
        memory->before_read(memory);
    size_t offset = ccl_flat_offset(address);
    memset(to, 0, size);
    if (offset < memory->size)
        memcpy(to, memory->bytes + offset, MIN(size, memory->size - offset));
    return offset != SIZE_MAX;
}

static inline struct lisp_runtime ccl_flat_runtime(struct ccl_memory *memory)
{
    struct lisp_runtime runtime = {.reader = {ccl_flat_read, memory}};
    runtime.variables[CCL_FIRST_UNMARKED] =
        (struct runtime_variable){FLAT_FIRST_UNMARKED, CCL_WORD};
    return runtime;
}
