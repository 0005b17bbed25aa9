/* Remembers what became of recent callchains, since most samples repeat one. Zeroed, it is empty.
 */
#pragma once

#include "perf/event.h"
#include "util/arena.h"
#include "util/hash.h"
#include "util/vector.h"

/* A sample's place in the tree of stacks, and the doubts about its frames. */
struct placement {
    uint32_t stack; /* NO_INDEX until it is known */
    bool is_contested, is_uncertain;
};

struct chain_cache {
    VECTOR(struct cached_chain *) chains;
    struct index_table index;
    struct arena arena;
    size_t size;
};

/*
 * Returns the placement of SAMPLE's callchain, for the caller to fill in if it is new. It lives
 * until the next call. GENERATION is from known_process_generation. SAMPLE has no copy of the
 * stack.
 */
struct placement *chain_cache_get(struct chain_cache *cache, uint64_t generation,
                                  const struct sample *sample);
/* Leaves CACHE empty and usable. */
void chain_cache_deinit(struct chain_cache *cache);
