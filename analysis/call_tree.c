#include "analysis/call_tree.h"

#include "analysis/caption.h"

/* A node before the nodes are put in order. A parent comes before its children. */
struct draft {
    uint32_t caption, parent;
    uint32_t size; /* of its subtree, in nodes */
    struct amount self, total;
};

struct builder {
    const struct profile *profile;
    const struct format_options *options;
    struct call_tree *tree;
    VECTOR(struct draft) drafts;
    struct word_map captions; /* (text, function) -> caption + 1 */
    struct word_map children; /* (draft, caption) -> draft */
    uint32_t *frame_captions; /* caption + 1, or 0 */
    VECTOR(uint32_t) path;
    struct buffer text;
};

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The caption of the builder's text. */
static uint32_t intern_caption(struct builder *builder, uint32_t function)
{
    struct call_tree *tree = builder->tree;
    uint32_t text = string_set_index(&tree->texts, buffer_text(&builder->text), builder->text.size);
    buffer_consume(&builder->text, builder->text.size);
    union word *caption = word_map_put(&builder->captions, pair(text, function));
    if (!caption->number) {
        vector_push(&tree->captions,
                    (struct call_caption){tree->texts.strings.items[text], function});
        caption->number = tree->captions.count;
    }
    return (uint32_t)caption->number - 1;
}

static uint32_t frame_caption(struct builder *builder, uint32_t frame)
{
    if (!builder->frame_captions[frame]) {
        caption_append_frame(&builder->text, builder->profile, frame, builder->options);
        uint32_t function = builder->profile->frames.items[frame].function;
        builder->frame_captions[frame] = intern_caption(builder, function) + 1;
    }
    return builder->frame_captions[frame] - 1;
}

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t caption)
{
    union word *child = word_map_put(&builder->children, pair(parent, caption));
    if (!child->number) {
        child->number = builder->drafts.count;
        vector_push(&builder->drafts, (struct draft){caption, parent, 1});
    }
    return (uint32_t)child->number;
}

/* Until the nodes are laid out, `node_of_stack` holds drafts. */
static void add_tally(struct builder *builder, const struct tally *tally)
{
    const struct stack *stacks = builder->profile->stacks.items;
    uint32_t *drafts = builder->tree->node_of_stack;
    uint32_t stack = tally->stack;
    for (; stack != NO_INDEX && !drafts[stack]; stack = stacks[stack].parent)
        vector_push(&builder->path, stack);
    uint32_t draft = stack == NO_INDEX ? 0 : drafts[stack];
    while (builder->path.count) {
        stack = builder->path.items[--builder->path.count];
        draft = drafts[stack] =
            child_of(builder, draft, frame_caption(builder, stacks[stack].frame));
    }
    amount_add(&builder->drafts.items[draft].self, amount_of(tally));
}

static uint32_t *identity(size_t count)
{
    uint32_t *indices = allocate(count, sizeof *indices);
    for (uint32_t i = 0; i < count; i++)
        indices[i] = i;
    return indices;
}

static int compare_functions(const struct function *a, const struct function *b)
{
    int order = strcmp(a->module, b->module);
    order = order ? order : strcmp(a->file, b->file);
    order = order ? order : COMPARE(pair(a->line, a->form), pair(b->line, b->form));
    return order ? order : COMPARE(a->kind, b->kind);
}

static int compare_captions(const void *first, const void *second, void *context)
{
    const struct builder *builder = context;
    const struct call_caption *a = &builder->tree->captions.items[*(const uint32_t *)first];
    const struct call_caption *b = &builder->tree->captions.items[*(const uint32_t *)second];
    if (a->text != b->text)
        return strcmp(a->text, b->text);
    const struct function *functions = builder->profile->functions.items;
    return compare_functions(&functions[a->function], &functions[b->function]);
}

static void sort_captions(struct builder *builder)
{
    size_t count = builder->tree->captions.count;
    if (!count)
        return;
    AUTO_FREE uint32_t *order = identity(count);
    qsort_r(order, count, sizeof *order, compare_captions, builder);

    struct call_caption *captions = builder->tree->captions.items;
    AUTO_FREE struct call_caption *unsorted = copy_bytes(captions, count * sizeof *captions);
    AUTO_FREE uint32_t *renumbered = allocate(count, sizeof *renumbered);
    for (uint32_t i = 0; i < count; i++) {
        captions[i] = unsorted[order[i]];
        renumbered[order[i]] = i;
        if (i && captions[i].text == captions[i - 1].text)
            captions[i].has_namesake = captions[i - 1].has_namesake = true;
    }
    for (size_t i = 1; i < builder->drafts.count; i++)
        builder->drafts.items[i].caption = renumbered[builder->drafts.items[i].caption];
}

static void sum_drafts(struct builder *builder)
{
    for (size_t i = builder->drafts.count; i-- > 0;) {
        struct draft *draft = &builder->drafts.items[i];
        amount_add(&draft->total, draft->self);
        if (draft->parent != NO_INDEX) {
            amount_add(&builder->drafts.items[draft->parent].total, draft->total);
            builder->drafts.items[draft->parent].size += draft->size;
        }
    }
}

static int compare_siblings(const void *first, const void *second, void *drafts)
{
    const struct draft *a = (const struct draft *)drafts + *(const uint32_t *)first;
    const struct draft *b = (const struct draft *)drafts + *(const uint32_t *)second;
    int order = amount_compare(a->total, b->total);
    return order ? order : COMPARE(a->caption, b->caption);
}

/* Places each draft's children, in order, in the room that follows it. */
static void lay_out(struct builder *builder)
{
    struct draft *drafts = builder->drafts.items;
    size_t count = builder->drafts.count;
    AUTO_FREE uint32_t *first_child = allocate(count, sizeof *first_child);
    AUTO_FREE uint32_t *next_sibling = allocate(count, sizeof *next_sibling);
    for (uint32_t i = 1; i < count; i++) {
        next_sibling[i] = first_child[drafts[i].parent];
        first_child[drafts[i].parent] = i;
    }

    struct call_tree *tree = builder->tree;
    vector_reserve(&tree->nodes, count);
    tree->nodes.count = count;
    tree->total = drafts[0].total;
    tree->nodes.items[0] = (struct call_node){NO_INDEX, NO_INDEX, 0, count, {0}, tree->total};
    AUTO_FREE uint32_t *positions = allocate(count, sizeof *positions);
    AUTO_FREE uint32_t *siblings = allocate(count, sizeof *siblings);
    for (size_t i = 0; i < count; i++) {
        size_t sibling_count = 0;
        for (uint32_t child = first_child[i]; child; child = next_sibling[child])
            siblings[sibling_count++] = child;
        qsort_r(siblings, sibling_count, sizeof *siblings, compare_siblings, drafts);
        uint32_t depth = tree->nodes.items[positions[i]].depth;
        tree->depth = MAX(tree->depth, depth);
        for (uint32_t j = 0, at = positions[i] + 1; j < sibling_count; j++) {
            const struct draft *child = &drafts[siblings[j]];
            positions[siblings[j]] = at;
            tree->nodes.items[at] =
                (struct call_node){child->caption,   positions[i], depth + 1,
                                   at + child->size, child->self,  child->total};
            at += child->size;
        }
    }
    for (size_t i = 0; i < builder->profile->stacks.count; i++)
        tree->node_of_stack[i] = positions[tree->node_of_stack[i]];
}

/*
 * Whether NODE, met in preorder, is outside the subtree of every earlier node of its sort.
 * *COVERED is where the last such subtree ends. This is how recursion is counted once.
 */
static bool is_outermost(const struct call_tree *tree, uint32_t node, uint32_t *covered)
{
    if (node < *covered)
        return false;
    *covered = tree->nodes.items[node].end;
    return true;
}

static void sum_captions(struct call_tree *tree)
{
    AUTO_FREE uint32_t *covered = allocate(tree->captions.count, sizeof *covered);
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        struct call_caption *caption = &tree->captions.items[node->caption];
        amount_add(&caption->self, node->self);
        if (is_outermost(tree, i, &covered[node->caption]))
            amount_add(&caption->total, node->total);
    }
}

struct call_tree *call_tree_create(const struct profile *profile,
                                   const struct format_options *options)
{
    struct builder builder = {profile, options, allocate(1, sizeof(struct call_tree))};
    builder.frame_captions = allocate(profile->frames.count, sizeof *builder.frame_captions);
    builder.tree->node_of_stack = allocate(profile->stacks.count, sizeof(uint32_t));
    vector_push(&builder.drafts, (struct draft){NO_INDEX, NO_INDEX, 1});
    vector_each (tally, &profile->tallies)
        if (!amount_is_zero(amount_of(tally)))
            add_tally(&builder, tally);
    word_map_deinit(&builder.captions);
    word_map_deinit(&builder.children);
    free(builder.frame_captions);
    vector_deinit(&builder.path);
    buffer_deinit(&builder.text);

    sort_captions(&builder);
    sum_drafts(&builder);
    lay_out(&builder);
    vector_deinit(&builder.drafts);
    sum_captions(builder.tree);
    return builder.tree;
}

void call_tree_destroy_indirect(struct call_tree **tree)
{
    if (!*tree)
        return;
    vector_deinit(&(*tree)->captions);
    vector_deinit(&(*tree)->nodes);
    string_set_deinit(&(*tree)->texts);
    free((*tree)->node_of_stack);
    free(*tree);
}

struct rank_context {
    const struct call_caption *captions;
    enum ranking ranking;
};

static int compare_ranks(const void *first, const void *second, void *context)
{
    const struct rank_context *rank = context;
    const struct call_caption *a = &rank->captions[*(const uint32_t *)first];
    const struct call_caption *b = &rank->captions[*(const uint32_t *)second];
    int by_self = amount_compare(a->self, b->self);
    int by_total = amount_compare(a->total, b->total);
    if (by_self && (rank->ranking == RANK_BY_SELF || !by_total))
        return by_self;
    return by_total ? by_total : COMPARE(a, b);
}

uint32_t *call_tree_rank(const struct call_tree *tree, enum ranking ranking)
{
    uint32_t *order = identity(tree->captions.count);
    qsort_r(order, tree->captions.count, sizeof *order, compare_ranks,
            &(struct rank_context){tree->captions.items, ranking});
    return order;
}

static int compare_edges(const void *first, const void *second)
{
    const struct call_edge *a = first, *b = second;
    int order = amount_compare(a->total, b->total);
    return order ? order : COMPARE(pair(a->caller, a->callee), pair(b->caller, b->callee));
}

call_edges call_tree_edges(const struct call_tree *tree)
{
    call_edges edges = {0};
    AUTO_FREE uint32_t *covered = allocate(tree->nodes.count, sizeof *covered);
    CLEANUP(word_map_deinit) struct word_map known = {0}; /* (caller, callee) -> edge + 1 */
    vector_reserve(&edges, 1);
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        uint32_t caller = tree->nodes.items[node->parent].caption;
        union word *found = word_map_put(&known, pair(caller, node->caption));
        if (!found->number) {
            vector_push(&edges, (struct call_edge){caller, node->caption});
            found->number = edges.count;
        }
        struct call_edge *edge = &edges.items[found->number - 1];
        amount_add(&edge->self, node->self);
        if (is_outermost(tree, i, &covered[found->number - 1]))
            amount_add(&edge->total, node->total);
    }
    vector_sort(&edges, compare_edges);
    return edges;
}
