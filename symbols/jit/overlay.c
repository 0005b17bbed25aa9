/*
 * Each layer is kept more than twice as large as the next, by merging as a merge sort does. So a
 * map can grow while it is searched, and nothing is ever sorted again from the start.
 */
#include "symbols/jit/overlay.h"

#include "util/search.h"

/* What is left of a layer during a merge. `first` may have lost its beginning. */
struct remainder {
    struct overlay_range first;
    const struct overlay_range *next, *end;
};

static void step(struct remainder *rest)
{
    static const struct overlay_range none = {.start = UINT64_MAX, .end = UINT64_MAX};
    rest->first = rest->next < rest->end ? *rest->next++ : none;
}

static struct remainder whole(const overlay_layer *layer)
{
    struct remainder rest = {.next = layer->items, .end = layer->items + layer->count};
    step(&rest);
    return rest;
}

/* Returns the part of the first range that lies below LIMIT, and removes it. */
static struct overlay_range take_below(struct remainder *rest, uint64_t limit)
{
    struct overlay_range part = rest->first;
    if (part.end <= limit)
        step(rest);
    else
        part.end = rest->first.start = limit;
    return part;
}

static void append(overlay_layer *layer, struct overlay_range range)
{
    struct overlay_range *last = layer->count ? vector_last(layer) : NULL;
    if (last && last->end == range.start && last->owner == range.owner &&
        last->is_contested == range.is_contested)
        last->end = range.end;
    else
        vector_push(layer, range);
}

static overlay_layer merge(const struct overlay *overlay, const overlay_layer *below,
                           const overlay_layer *above)
{
    overlay_layer merged = {0};
    vector_reserve(&merged, below->count + above->count);
    struct remainder older = whole(below), newer = whole(above);
    while (older.first.owner || newer.first.owner) {
        struct overlay_range range;
        if (older.first.start < newer.first.start) {
            range = take_below(&older, newer.first.start);
        } else if (newer.first.start < older.first.start) {
            range = take_below(&newer, older.first.start);
        } else {
            struct overlay_range covered = take_below(&older, newer.first.end);
            range = take_below(&newer, covered.end);
            range.is_contested |=
                covered.is_contested || !overlay->agree(covered.owner, range.owner);
        }
        append(&merged, range);
    }
    return merged;
}

void overlay_add(struct overlay *overlay, uint64_t start, uint64_t end, const void *owner)
{
    if (!overlay->layers.count || vector_last(vector_last(&overlay->layers))->end > start)
        vector_push(&overlay->layers, (overlay_layer){0});
    overlay_layer *top = vector_last(&overlay->layers);
    vector_push(top, (struct overlay_range){start, end, owner});
    for (; overlay->layers.count > 1 && top[-1].count <= 2 * top->count; top--) {
        overlay_layer merged = merge(overlay, top - 1, top);
        vector_deinit(top);
        vector_deinit(top - 1);
        top[-1] = merged;
        overlay->layers.count--;
    }
}

static const struct overlay_range *find_in_layer(const overlay_layer *layer, uint64_t address)
{
    size_t low = COUNT_LEADING(i, layer->count, layer->items[i].end <= address);
    return low < layer->count && layer->items[low].start <= address ? &layer->items[low] : NULL;
}

const void *overlay_find(const struct overlay *overlay, uint64_t address, bool *is_contested)
{
    const void *owner = NULL;
    *is_contested = false;
    vector_each (layer, &overlay->layers) {
        const struct overlay_range *range = find_in_layer(layer, address);
        if (!range)
            continue;
        *is_contested |= range->is_contested || (owner && !overlay->agree(owner, range->owner));
        owner = range->owner;
    }
    return owner;
}

void overlay_deinit(struct overlay *overlay)
{
    vector_each (layer, &overlay->layers)
        vector_deinit(layer);
    vector_deinit(&overlay->layers);
}
