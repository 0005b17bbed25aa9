#include "util/arena.h"

#include "util/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_BLOCK = 2048, LARGEST_BLOCK = 256 * 1024 };

struct arena_block {
    struct arena_block *previous;
    uint64_t size;
    char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    if (!arena->block || arena->block->size - arena->used < size) {
        size_t usual = arena->block ? MIN(2 * arena->block->size, LARGEST_BLOCK) : SMALLEST_BLOCK;
        struct arena_block *block = allocate(1, sizeof *block + MAX(size, usual));
        block->previous = arena->block;
        block->size = MAX(size, usual);
        *arena = (struct arena){.block = block};
    }
    arena->used += size;
    return arena->block->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    if (size)
        memcpy(copy, bytes, size);
    return copy;
}

void arena_deinit(struct arena *arena)
{
    while (arena->block) {
        struct arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    arena->used = 0;
}
