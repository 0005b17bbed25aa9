/*
 * Another process's memory, which changes while it is read and may hold anything.
 *
 * Reads belong to a pass, and go through a cache that lasts for the pass. A read that cannot be
 * done gives zeros and sets `failed`, which stays set until the next pass: read a whole structure,
 * then look at `failed` once. A pass has a budget, so a loop that ends on `failed` is bounded.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_reader {
    /* Copies all SIZE bytes, or returns false. */
    bool (*read)(void *context, uint64_t address, void *to, size_t size);
    void *context;
};

struct remote_memory {
    struct memory_reader reader;
    bool failed;

    /* Private. */
    struct cached_page *pages;
    uint64_t pass, budget;
};

void remote_init(struct remote_memory *memory, struct memory_reader reader);
void remote_deinit(struct remote_memory *memory);

/* Starts a pass, with an empty cache. */
void remote_begin(struct remote_memory *memory);
/* Clears `failed` and renews the budget, and keeps the cache. */
void remote_resume(struct remote_memory *memory);

/* Sets `failed` unless CONDITION holds. Returns whether the pass is still sound. */
static inline bool remote_require(struct remote_memory *memory, bool condition)
{
    memory->failed |= !condition;
    return !memory->failed;
}

void remote_copy(struct remote_memory *memory, uint64_t address, void *to, size_t size);
/* Reads a little-endian number of SIZE bytes, at most 8. */
uint64_t remote_number(struct remote_memory *memory, uint64_t address, size_t size);

static inline uint64_t remote_word(struct remote_memory *memory, uint64_t address)
{
    return remote_number(memory, address, sizeof(uint64_t));
}
