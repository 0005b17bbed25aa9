#include "analysis/reshape.h"

#include "analysis/call_tree.h"
#include "analysis/caption.h"
#include "analysis/filter.h"
#include "analysis/lookup.h"
#include "analysis/startup.h"
#include "profile/copy.h"
#include "util/text.h"

#include <inttypes.h>

/* What MAP, which is by stack, holds for STACK's parent. */
static uint32_t of_parent(const struct profile *profile, const uint32_t *map, uint32_t stack)
{
    uint32_t parent = profile->stacks.items[stack].parent;
    return parent == NO_INDEX ? NO_INDEX : map[parent];
}

/* Gives TALLY to STACK, which is a caller of its innermost frame unless IS_WHOLE. */
static void hand_over(struct profile_copy *copy, struct tally tally, uint32_t stack, bool is_whole)
{
    if (copy->from->counts_calls && !is_whole)
        tally.count = 0;
    copy_tally(copy, tally, stack);
}

static bool *spans_of_functions(const struct profile *profile, const bool *functions)
{
    bool *spans = allocate(profile->spans.count, sizeof *spans);
    for (size_t i = 0; i < profile->spans.count; i++)
        spans[i] = functions[profile->spans.items[i].function];
    return spans;
}

struct error *reshape_packages(const struct profile *profile, const char *const *typed,
                               struct profile **reshaped)
{
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    for (; *typed; typed++)
        TRY(lookup_package(profile, *typed, marks));

    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    AUTO_FREE uint32_t *kept = allocate(profile->stacks.count, sizeof *kept);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        kept[stack] = of_parent(profile, kept, stack);
        if (marks[profile_stack_function(profile, stack)])
            kept[stack] = profile_stack(copy.to, kept[stack],
                                        copy_frame(&copy, profile->stacks.items[stack].frame));
    }
    profile_each_tally(tally, profile) if (kept[tally->stack] != NO_INDEX) hand_over(
        &copy, *tally, kept[tally->stack], marks[profile_stack_function(profile, tally->stack)]);
    AUTO_FREE bool *spans = spans_of_functions(profile, marks);
    copy_intervals(&copy, spans, NULL, 0);
    filter_recount(copy.to, profile);
    *reshaped = copy.to;
    return NULL;
}

/* The folded path of the stack being visited, in a walk that undoes each step on its way back. */
struct folding {
    struct folded_frame {
        uint32_t function, stack;
    } * path;
    uint32_t length;
    uint32_t *positions; /* of each function in `path`; stale unless `path` agrees */
    VECTOR(struct fold_step {
        uint32_t stack, length, position;
        struct folded_frame replaced;
    })
    steps;
};

/* Returns the folded copy of STACK, whose parent's path FOLDING holds. */
static uint32_t fold_enter(struct folding *folding, struct profile_copy *copy, uint32_t stack)
{
    uint32_t function = profile_stack_function(copy->from, stack);
    uint32_t position = folding->positions[function];
    bool recurses = position < folding->length && folding->path[position].function == function;
    uint32_t at = recurses ? position : folding->length;
    vector_push(&folding->steps,
                (struct fold_step){stack, folding->length, position, folding->path[at]});
    uint32_t folded = profile_stack(copy->to, at ? folding->path[at - 1].stack : NO_INDEX,
                                    copy_frame(copy, copy->from->stacks.items[stack].frame));
    folding->path[at] = (struct folded_frame){function, folded};
    folding->positions[function] = at;
    folding->length = at + 1;
    return folded;
}

static void fold_leave(struct folding *folding)
{
    struct fold_step step = folding->steps.items[--folding->steps.count];
    struct folded_frame *last = &folding->path[folding->length - 1];
    folding->positions[last->function] = step.position;
    *last = step.replaced;
    folding->length = step.length;
}

/* Returns the stacks in preorder. */
static uint32_t *stacks_in_preorder(const struct profile *profile)
{
    size_t count = profile->stacks.count;
    const struct stack *stacks = profile->stacks.items;
    AUTO_FREE uint32_t *sizes = allocate(count, sizeof *sizes);
    for (size_t i = count; i-- > 0;) {
        sizes[i]++;
        if (stacks[i].parent != NO_INDEX)
            sizes[stacks[i].parent] += sizes[i];
    }
    uint32_t *order = allocate(count, sizeof *order);
    AUTO_FREE uint32_t *next_child = allocate(count, sizeof *next_child);
    uint32_t next_root = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *next = stacks[i].parent == NO_INDEX ? &next_root : &next_child[stacks[i].parent];
        order[*next] = i;
        next_child[i] = *next + 1;
        *next += sizes[i];
    }
    return order;
}

/* Returns, for each span, whether no caller of it is of the same function. */
static bool *outermost_spans(const struct profile *profile)
{
    AUTO_FREE uint32_t *parents = span_parents(profile);
    AUTO_FREE uint32_t *open = allocate(profile->functions.count, sizeof *open);
    bool *spans = allocate(profile->spans.count, sizeof *spans);
    for (uint32_t i = 0; i < profile->spans.count; i++) {
        for (uint32_t left = i - 1; i && left != parents[i]; left = parents[left])
            open[profile->spans.items[left].function]--;
        spans[i] = open[profile->spans.items[i].function]++ == 0;
    }
    return spans;
}

/* Returns a copy of PROFILE with each tally moved to the stack that CUTS gives for its own. */
static struct profile *cut_stacks(const struct profile *profile, const uint32_t *cuts,
                                  const bool *spans)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    profile_each_tally(tally, profile)
    {
        uint32_t cut = cuts ? cuts[tally->stack] : tally->stack;
        uint32_t stack = copy_stack(&copy, cut);
        if (stack == NO_INDEX)
            stack = profile_stack(copy.to, NO_INDEX,
                                  profile_named_frame(copy.to, NAME_OTHER, FUNCTION_UNKNOWN));
        hand_over(&copy, *tally, stack, cut == tally->stack || cut == NO_INDEX);
    }
    copy_intervals(&copy, spans, NULL, 0);
    return copy.to;
}

struct profile *reshape_fold_recursion(const struct profile *profile)
{
    AUTO_PROFILE struct profile *draft = copy_description(profile);
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, draft, profile);
    AUTO_FREE struct folded_frame *path = allocate(profile->functions.count, sizeof *path);
    AUTO_FREE uint32_t *positions = allocate(profile->functions.count, sizeof *positions);
    AUTO_FREE uint32_t *folded = allocate(profile->stacks.count, sizeof *folded);
    AUTO_FREE uint32_t *order = stacks_in_preorder(profile);
    struct folding folding = {.path = path, .positions = positions};
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t parent = profile->stacks.items[order[i]].parent;
        while (folding.steps.count && vector_last(&folding.steps)->stack != parent)
            fold_leave(&folding);
        folded[order[i]] = fold_enter(&folding, &copy, order[i]);
    }
    vector_deinit(&folding.steps);

    profile_each_tally(tally, profile) copy_tally(&copy, *tally, folded[tally->stack]);
    AUTO_FREE bool *spans = outermost_spans(profile);
    copy_intervals(&copy, spans, NULL, 0);
    /* One more copy leaves out the stacks that only led to a recursive call. */
    return cut_stacks(draft, NULL, NULL);
}

static uint32_t frame_with_offset(struct profile_copy *copy, uint32_t original, bool has_offsets)
{
    uint32_t copied = copy_frame(copy, original);
    struct frame frame = copy->to->frames.items[copied];
    if (frame.code == NO_INDEX && !has_offsets)
        return copied;
    struct function function = copy->to->functions.items[frame.function];
    AUTO_FREE char *name = format_string("%s+0x%" PRIx32, function.name, frame.offset);
    AUTO_FREE char *short_name = format_string("%s+0x%" PRIx32, function.short_name, frame.offset);
    function.name = name;
    function.short_name = short_name;
    frame.function = profile_function(copy->to, &function);
    return profile_frame(copy->to, &frame);
}

struct profile *reshape_offsets(const struct profile *profile)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    AUTO_FREE uint32_t *frames = allocate(profile->frames.count, sizeof *frames);
    AUTO_FREE bool *has_offsets = allocate(profile->functions.count, sizeof *has_offsets);
    vector_each (frame, &profile->frames)
        has_offsets[frame->function] |= frame->offset != 0;
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        frames[frame] =
            frame_with_offset(&copy, frame, has_offsets[profile->frames.items[frame].function]);
    copy_with_frames(&copy, frames);
    copy_intervals(&copy, NULL, NULL, 0);
    return copy.to;
}

struct profile *reshape_short_names(const struct profile *profile)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    for (size_t i = 0; i < profile->functions.count; i++) {
        struct function function = profile->functions.items[i];
        function.name = function.short_name;
        copy.functions[i] = 1 + profile_function(copy.to, &function);
    }
    profile_each_tally(tally, profile) copy_tally(&copy, *tally, copy_stack(&copy, tally->stack));
    copy_intervals(&copy, NULL, NULL, 0);
    return copy.to;
}

struct profile *reshape_fold_startup(const struct profile *profile)
{
    AUTO_FREE bool *is_startup = startup_of_stacks(profile);
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    uint32_t folded = NO_INDEX;
    for (size_t stack = 0; stack < profile->stacks.count; stack++) {
        if (!is_startup[stack])
            continue;
        if (folded == NO_INDEX)
            folded = profile_stack(copy.to, NO_INDEX,
                                   profile_named_frame(copy.to, NAME_STARTUP, FUNCTION_LISP));
        copy.stacks[stack] = 1 + folded;
    }
    profile_each_tally(tally, profile) copy_tally(&copy, *tally, copy_stack(&copy, tally->stack));
    copy_intervals(&copy, NULL, NULL, 0);
    if (folded != NO_INDEX)
        copy.to->functions.items[profile_stack_function(copy.to, folded)].role = ROLE_SYSTEM;
    return copy.to;
}

static uint32_t *stack_depths(const struct profile *profile)
{
    uint32_t *depths = allocate(profile->stacks.count, sizeof *depths);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        depths[stack] = parent == NO_INDEX ? 1 : depths[parent] + 1;
    }
    return depths;
}

static uint64_t frames_to_invert(const struct profile *profile, uint32_t depth)
{
    AUTO_FREE uint32_t *depths = stack_depths(profile);
    uint64_t frames = 0;
    profile_each_tally(tally, profile)
    {
        frames += MIN(depths[tally->stack], depth);
        depths[tally->stack] = 0;
    }
    return frames;
}

static uint32_t invert_stack(struct profile_copy *copy, uint32_t stack, uint32_t depth)
{
    const struct stack *stacks = copy->from->stacks.items;
    uint32_t inverted = NO_INDEX;
    for (; stack != NO_INDEX && depth; stack = stacks[stack].parent, depth--)
        inverted = profile_stack(copy->to, inverted, copy_frame(copy, stacks[stack].frame));
    return inverted;
}

static struct error *too_much_to_invert(uint64_t limit, const char *what)
{
    return error_create(ERROR_LIMIT,
                        "inverting would pass the limit of %s %s; add --fold-recursion or "
                        "--max-depth",
                        text_grouped(limit).text, what);
}

struct error *reshape_invert(const struct profile *profile, uint32_t depth,
                             struct profile **reshaped)
{
    if (frames_to_invert(profile, depth) > MAX_INVERTED_FRAMES)
        return too_much_to_invert(MAX_INVERTED_FRAMES, "frames");
    AUTO_PROFILE struct profile *result = copy_description(profile);
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, result, profile);
    AUTO_FREE uint32_t *inverted = allocate(profile->stacks.count, sizeof *inverted); /* plus 1 */
    profile_each_tally(tally, profile)
    {
        if (!inverted[tally->stack])
            inverted[tally->stack] = invert_stack(&copy, tally->stack, depth) + 1;
        if (result->stacks.count > MAX_INVERTED_STACKS)
            return too_much_to_invert(MAX_INVERTED_STACKS, "nodes in the tree");
        copy_tally(&copy, *tally, inverted[tally->stack] - 1);
    }
    AUTO_FREE bool *no_spans = allocate(profile->spans.count, sizeof *no_spans);
    copy_intervals(&copy, no_spans, NULL, 0);
    *reshaped = TAKE(result);
    return NULL;
}

struct profile *reshape_max_depth(const struct profile *profile, uint32_t depth)
{
    AUTO_FREE uint32_t *depths = stack_depths(profile);
    AUTO_FREE uint32_t *cuts = allocate(profile->stacks.count, sizeof *cuts);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++)
        cuts[stack] = depths[stack] <= depth ? stack : of_parent(profile, cuts, stack);
    AUTO_FREE bool *spans = allocate(profile->spans.count, sizeof *spans);
    for (size_t i = 0; i < profile->spans.count; i++)
        spans[i] = profile->spans.items[i].depth < depth;
    return cut_stacks(profile, cuts, spans);
}

struct profile *reshape_cut_small(const struct profile *profile,
                                  const struct format_options *options)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(profile, &(struct format_options){0});
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    AUTO_FREE uint32_t *cuts = allocate(profile->stacks.count, sizeof *cuts);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t node = tree->node_of_stack[stack];
        bool is_large =
            node && !amount_is_small(tree->nodes.items[node].total, tree->total, options);
        marks[profile_stack_function(profile, stack)] |= is_large;
        cuts[stack] = is_large ? stack : of_parent(profile, cuts, stack);
    }
    AUTO_FREE bool *spans = spans_of_functions(profile, marks);
    return cut_stacks(profile, cuts, spans);
}

/* Returns the copy of STACK below ROOT. KNOWN maps each such pair so far to its copy. */
static uint32_t copy_below(struct profile_copy *copy, struct word_map *known, uint64_t root,
                           uint32_t stack)
{
    const struct stack *stacks = copy->from->stacks.items;
    AUTO_VECTOR VECTOR(uint32_t) path = {0};
    for (; stack != NO_INDEX && !word_map_find(known, root << 32 | stack);
         stack = stacks[stack].parent)
        vector_push(&path, stack);
    uint32_t copied = stack == NO_INDEX ? root : word_map_put(known, root << 32 | stack)->number;
    while (path.count) {
        stack = path.items[--path.count];
        copied = profile_stack(copy->to, copied, copy_frame(copy, stacks[stack].frame));
        word_map_put(known, root << 32 | stack)->number = copied;
    }
    return copied;
}

struct profile *reshape_by(const struct profile *profile, const char *key)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    CLEANUP(word_map_deinit) struct word_map roots = {0}; /* set or thread -> stack + 1 */
    CLEANUP(word_map_deinit) struct word_map known = {0};
    profile_each_tally(tally, profile)
    {
        uint64_t *root = &word_map_put(&roots, key ? tally->labels : tally->thread)->number;
        if (!*root) {
            AUTO_BUFFER struct buffer name = {0};
            if (key)
                buffer_printf(&name, "[%s %s]", key, caption_of_label(profile, tally->labels, key));
            else
                caption_append_thread(&name, &profile->threads.items[tally->thread]);
            *root = 1 + profile_stack(copy.to, NO_INDEX,
                                      profile_named_frame(copy.to, name.bytes, FUNCTION_UNKNOWN));
        }
        copy_tally(&copy, *tally, copy_below(&copy, &known, *root - 1, tally->stack));
    }
    copy_intervals(&copy, NULL, NULL, 0);
    return copy.to;
}
