#include "analysis/timeline.h"

static int compare_slices(const void *first, const void *second)
{
    const struct slice *a = first, *b = second;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->bucket != b->bucket ? COMPARE(a->bucket, b->bucket) : COMPARE(a->node, b->node);
}

struct timeline timeline_create(const struct profile *profile, const struct format_options *options)
{
    struct timeline timeline = {.tree = call_tree_create(profile, options)};
    const uint32_t *nodes = timeline.tree->node_of_stack;
    vector_each (tally, &profile->tallies)
        if (!amount_is_zero(amount_of(tally)))
            vector_push(&timeline.slices, (struct slice){tally->thread, tally->bucket,
                                                         nodes[tally->stack], amount_of(tally)});
    vector_sort(&timeline.slices, compare_slices);

    struct slice *slices = timeline.slices.items;
    size_t kept = 0;
    for (size_t i = 0; i < timeline.slices.count; i++) {
        if (kept && compare_slices(&slices[kept - 1], &slices[i]) == 0)
            amount_add(&slices[kept - 1].amount, slices[i].amount);
        else
            slices[kept++] = slices[i];
    }
    timeline.slices.count = kept;
    return timeline;
}

void timeline_deinit(struct timeline *timeline)
{
    call_tree_destroy_indirect(&timeline->tree);
    vector_deinit(&timeline->slices);
}

size_t timeline_thread_end(const struct timeline *timeline, size_t first)
{
    const struct slice *slices = timeline->slices.items;
    size_t end = first;
    while (end < timeline->slices.count && slices[end].thread == slices[first].thread)
        end++;
    return end;
}
