/* Many small objects that never move and are freed together. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *block;
    size_t used; /* of the newest block */
};

/* Returns SIZE zeroed bytes, aligned for pointers and 64-bit numbers. */
__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t size);
/* The copy is followed by a NUL byte. */
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *bytes,
                                                  size_t size);
/* Leaves ARENA empty and usable. */
void arena_deinit(struct arena *arena);
