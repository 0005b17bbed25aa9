#include "symbols/heap/holdings.h"

#include <string.h>

void holding_index_deinit(struct holding_index *index)
{
    word_map_deinit(&index->tops);
    word_map_deinit(&index->steps);
}

uint32_t holding_top(struct holding_index *index, struct keepers keepers)
{
    /* There are fewer than 2^31 roots. */
    uint64_t key =
        (uint64_t)keepers.first << 33 | (uint64_t)keepers.has_more << 32 | keepers.second;
    union word *known = word_map_put(&index->tops, key);
    if (!known->number) {
        uint32_t top = index->census->holdings.count;
        vector_push(&index->census->holdings, (struct holding){NO_INDEX, top, NO_INDEX, keepers});
        known->number = top + 1;
    }
    return known->number - 1;
}

static uint32_t make_step(struct holding_index *index, uint32_t holder, uint32_t type)
{
    struct census *census = index->census;
    /* From the innermost outwards. The first is the new one. */
    uint32_t path[MAX_HOLDING_DEPTH + 1] = {NO_INDEX}, types[MAX_HOLDING_DEPTH + 1] = {type};
    size_t depth = 1;
    const struct holding *holdings = census->holdings.items;
    for (uint32_t at = holder; holdings[at].parent != NO_INDEX; at = holdings[at].parent) {
        path[depth] = at;
        types[depth++] = holdings[at].type;
    }
    for (size_t period = 1; 2 * period <= depth; period++)
        if (memcmp(types, types + period, period * sizeof *types) == 0)
            return path[period];
    if (depth > MAX_HOLDING_DEPTH || (depth > 1 && census->holdings.count >= MAX_HOLDINGS))
        return holding_below(index, holdings[holder].parent, type);
    vector_push(&census->holdings,
                (struct holding){holder, holdings[holder].top, type, holdings[holder].keepers});
    return census->holdings.count - 1;
}

uint32_t holding_below(struct holding_index *index, uint32_t holder, uint32_t type)
{
    uint64_t key = (uint64_t)holder << 32 | type;
    const union word *known = word_map_find(&index->steps, key);
    if (known)
        return known->number;
    uint32_t holding = make_step(index, holder, type);
    word_map_put(&index->steps, key)->number = holding;
    return holding;
}

static struct keepers with_root(struct keepers keepers, uint32_t root)
{
    if (root == NO_INDEX || root == keepers.first || root == keepers.second)
        return keepers;
    return (struct keepers){MIN(root, keepers.first), MIN(MAX(root, keepers.first), keepers.second),
                            keepers.has_more || keepers.second != NO_INDEX};
}

struct keepers keepers_join(struct keepers keepers, struct keepers others)
{
    if (keepers.has_more)
        return keepers;
    keepers = with_root(with_root(keepers, others.first), others.second);
    keepers.has_more |= others.has_more;
    return keepers;
}
