#include "record/chain_cache.h"

enum { MAX_SIZE = 8 << 20, WORD = sizeof(uint64_t) };

struct cached_chain {
    uint64_t generation, shape;
    struct placement placement;
    uint64_t addresses[]; /* the user's, then the kernel's */
};

struct wanted {
    const struct chain_cache *cache;
    uint64_t generation, shape;
    const struct sample *sample;
};

/* All else about a sample that bears on its stack. */
static uint64_t shape_of(const struct sample *sample)
{
    return (uint64_t)sample->user.count << 32 | sample->kernel.count << 3 |
           sample->callchain_is_full << 2 | sample->callchain_is_branches << 1 |
           sample->is_in_guest;
}

static uint64_t mix_in(uint64_t hash, struct callchain chain)
{
    for (size_t i = 0; i < chain.count; i++)
        hash = (hash << 23 | hash >> 41) + chain.addresses[i] * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static bool holds(const uint64_t *addresses, struct callchain chain)
{
    return !chain.count || !memcmp(addresses, chain.addresses, chain.count * WORD);
}

static bool is_wanted(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const struct cached_chain *chain = wanted->cache->chains.items[index];
    return chain->generation == wanted->generation && chain->shape == wanted->shape &&
           holds(chain->addresses, wanted->sample->user) &&
           holds(chain->addresses + wanted->sample->user.count, wanted->sample->kernel);
}

static uint64_t *copy_chain(uint64_t *to, struct callchain chain)
{
    return chain.count ? mempcpy(to, chain.addresses, chain.count * WORD) : to;
}

struct placement *chain_cache_get(struct chain_cache *cache, uint64_t generation,
                                  const struct sample *sample)
{
    struct wanted wanted = {cache, generation, shape_of(sample), sample};
    uint64_t hash = hash_word(mix_in(mix_in(generation, sample->user), sample->kernel));
    uint32_t index = index_table_find(&cache->index, hash, is_wanted, &wanted);
    if (index != NO_INDEX)
        return &cache->chains.items[index]->placement;
    if (cache->size > MAX_SIZE)
        chain_cache_deinit(cache);
    size_t size = sizeof(struct cached_chain) + (sample->user.count + sample->kernel.count) * WORD;
    struct cached_chain *chain = arena_allocate(&cache->arena, size);
    *chain = (struct cached_chain){generation, wanted.shape, {NO_INDEX}};
    copy_chain(copy_chain(chain->addresses, sample->user), sample->kernel);
    cache->size += size;
    index_table_add(&cache->index, hash, cache->chains.count);
    vector_push(&cache->chains, chain);
    return &chain->placement;
}

void chain_cache_deinit(struct chain_cache *cache)
{
    vector_deinit(&cache->chains);
    index_table_deinit(&cache->index);
    arena_deinit(&cache->arena);
    cache->size = 0;
}
