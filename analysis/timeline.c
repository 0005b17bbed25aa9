#include "analysis/timeline.h"

#include "analysis/caption.h"

struct wanted_label {
    const struct call_tree *tree;
    const char *text;
    uint32_t function;
};

static uint64_t hash_label(const char *text, uint32_t function)
{
    return hash_pair(hash_bytes(text, strlen(text)), function);
}

static bool is_label(const void *key, uint32_t index)
{
    const struct wanted_label *wanted = key;
    const struct call_label *label = &wanted->tree->labels.items[index];
    return label->function == wanted->function && strcmp(label->text, wanted->text) == 0;
}

/* Returns each frame's label; NO_INDEX for one without samples. */
static uint32_t *labels_of_frames(const struct profile *profile, const struct call_tree *tree,
                                  const struct format_options *options)
{
    CLEANUP(index_table_deinit) struct index_table index = {0};
    for (uint32_t i = 0; i < tree->labels.count; i++)
        index_table_add(&index,
                        hash_label(tree->labels.items[i].text, tree->labels.items[i].function), i);
    uint32_t *labels = allocate(profile->frames.count, sizeof *labels);
    AUTO_BUFFER struct buffer text = {0};
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        buffer_resize(&text, 0);
        caption_append_frame(&text, profile, i, options);
        struct wanted_label wanted = {tree, buffer_text(&text), profile->frames.items[i].function};
        labels[i] =
            index_table_find(&index, hash_label(wanted.text, wanted.function), is_label, &wanted);
    }
    return labels;
}

static uint64_t child_key(uint32_t parent, uint32_t label)
{
    return (uint64_t)parent << 32 | label;
}

/* Returns each stack's node; NO_INDEX for one without samples. */
static uint32_t *nodes_of_stacks(const struct profile *profile, const struct call_tree *tree,
                                 const struct format_options *options)
{
    AUTO_FREE uint32_t *labels = labels_of_frames(profile, tree, options);
    CLEANUP(word_map_deinit) struct word_map children = {0};
    for (uint32_t i = 1; i < tree->nodes.count; i++)
        word_map_put(&children, child_key(tree->nodes.items[i].parent, tree->nodes.items[i].label))
            ->number = i;
    uint32_t *nodes = allocate(profile->stacks.count, sizeof *nodes);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        uint32_t parent = stack->parent == NO_INDEX ? 0 : nodes[stack->parent];
        const union word *node = word_map_find(&children, child_key(parent, labels[stack->frame]));
        nodes[i] = node ? (uint32_t)node->number : NO_INDEX;
    }
    return nodes;
}

static int compare_slices(const void *first, const void *second)
{
    const struct slice *a = first, *b = second;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->bucket != b->bucket ? COMPARE(a->bucket, b->bucket) : COMPARE(a->node, b->node);
}

struct timeline timeline_create(const struct profile *profile, const struct format_options *options)
{
    const struct format_options labelling = {.foreign_address = options->foreign_address};
    struct timeline timeline = {.tree = call_tree_create(profile, &labelling)};
    AUTO_FREE uint32_t *nodes = nodes_of_stacks(profile, timeline.tree, &labelling);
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
