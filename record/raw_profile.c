#include "record/raw_profile.h"

void raw_profile_reset(struct raw_profile *raw, uint32_t shown_event, uint64_t start)
{
    raw_profile_deinit(raw);
    *raw = (struct raw_profile){profile_create(), start};
    raw->tables->event = shown_event;
}

void raw_profile_deinit(struct raw_profile *raw)
{
    profile_destroy(raw->tables);
    vector_deinit(&raw->sums);
    vector_deinit(&raw->path);
    chain_cache_deinit(&raw->chains);
}

/* Extends the path of DEPTH frames. Samples in a row mostly share their outer frames. */
static inline void push_frame(struct raw_profile *raw, size_t *depth, uint32_t frame)
{
    if (*depth == raw->path.count || raw->path.items[*depth].frame != frame) {
        uint32_t parent = *depth ? raw->path.items[*depth - 1].stack : NO_INDEX;
        raw->path.count = *depth;
        vector_push(&raw->path, (struct step){frame, profile_stack(raw->tables, parent, frame)});
    }
    ++*depth;
}

struct placement raw_profile_place(struct raw_profile *raw, struct symbolizer *symbolizer,
                                   const struct unwound *unwound, struct callchain kernel)
{
    struct placement placement = {0};
    size_t depth = 0;
    if (unwound->is_truncated)
        push_frame(raw, &depth, RAW_TRUNCATED);
    for (size_t i = unwound->frames.count; i-- > 0;) {
        const struct location *location = unwound->frames.items[i];
        location = location ? location : symbolizer_nowhere(symbolizer);
        placement.is_contested |= location->is_contested;
        placement.is_uncertain |= location->kind == LOCATION_UNCERTAIN;
        push_frame(raw, &depth, FIRST_LOCATION + location->index);
    }
    for (size_t i = kernel.count; i-- > 0;) {
        const struct location *location =
            symbolizer_locate_kernel(symbolizer, kernel.addresses[i], i);
        push_frame(raw, &depth, FIRST_LOCATION + location->index);
        raw->has_kernel_frames = true;
    }
    if (!depth)
        push_frame(raw, &depth, FIRST_LOCATION + symbolizer_nowhere(symbolizer)->index);
    placement.stack = raw->path.items[depth - 1].stack;
    return placement;
}

void raw_profile_tally(struct raw_profile *raw, uint64_t time, struct tally *tally)
{
    raw->last_time = MAX(raw->last_time, time);
    tally->bucket =
        time > raw->start ? profile_bucket_gradually(raw->tables, time - raw->start) : 0;
    profile_add(raw->tables, tally);
}

static struct amount *sum_of(struct raw_profile *raw, uint32_t event)
{
    while (raw->sums.count <= event)
        vector_push(&raw->sums, (struct amount){0});
    return &raw->sums.items[event];
}

void raw_profile_count(struct raw_profile *raw, struct tally *tally, struct placement placement)
{
    tally->stack = placement.stack;
    amount_add(sum_of(raw, tally->event), amount_of(tally));
    raw->samples += tally->count;
    if (tally->event == raw->tables->event) {
        raw->contested += placement.is_contested ? tally->count : 0;
        raw->uncertain += placement.is_uncertain ? tally->count : 0;
    }
}

void raw_profile_add_lost(struct raw_profile *raw, uint64_t time, struct tally *tally)
{
    tally->stack = profile_stack(raw->tables, NO_INDEX, RAW_LOST);
    raw_profile_tally(raw, time, tally);
    raw->samples += tally->count;
}

void raw_profile_weigh_lost(struct raw_profile *raw)
{
    profile_settle(raw->tables);
    profile_each_tally(tally, raw->tables)
    {
        if (raw->tables->stacks.items[tally->stack].frame != RAW_LOST)
            continue;
        struct amount sum = *sum_of(raw, tally->event);
        tally->weight = tally->count * (sum.count ? sum.weight / sum.count : 1);
    }
}
