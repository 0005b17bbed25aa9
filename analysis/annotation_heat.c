/*
 * Every frame is given all the samples at or below it. A walk down the tree of stacks, which knows
 * the innermost frame so far of each definition, then takes those away from that outer frame.
 */
#include "analysis/annotation_heat.h"

#include "profile/excerpt.h"

static uint64_t definition_key(const struct function *function)
{
    const char *holder = *function->holder ? function->holder : function->name;
    uint32_t line = function->excerpt.count ? function->excerpt.line : function->line;
    return hash_pair(hash_pair((uintptr_t)holder, (uintptr_t)function->module),
                     hash_pair((uintptr_t)function->file, line));
}

/* A named function, then a method, and last what is local to either. */
static int depth_of(const struct function *function)
{
    return function->name == function->holder ? 0 : strstr(function->name, " :IN ") ? 2 : 1;
}

static bool is_outer(const struct function *a, const struct function *b)
{
    return (COMPARE(depth_of(a), depth_of(b)) ?: COMPARE(a->line - 1, b->line - 1)) < 0;
}

uint32_t *definitions_of(const struct profile *profile)
{
    const struct function *functions = profile->functions.items;
    CLEANUP(word_map_deinit) struct word_map outermost = {0};
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        union word *known = word_map_put(&outermost, definition_key(&functions[i]));
        if (!known->number || is_outer(&functions[i], &functions[known->number - 1]))
            known->number = i + 1;
    }
    uint32_t *definitions = allocate(profile->functions.count, sizeof *definitions);
    for (uint32_t i = 0; i < profile->functions.count; i++)
        definitions[i] =
            (uint32_t)word_map_find(&outermost, definition_key(&functions[i]))->number - 1;
    return definitions;
}

/* Nodes are referred to by their index plus one, and by 0 for none. */
struct node {
    struct amount self, below;
    uint32_t first_child, next_sibling;
    uint32_t outer; /* the nearest ancestor in the same definition */
};

/* Node 0 is a root above all stacks. */
static struct node *sum_nodes(const struct profile *profile)
{
    struct node *nodes = allocate(profile->stacks.count + 1, sizeof *nodes);
    vector_each (tally, &profile->tallies)
        amount_add(&nodes[tally->stack + 1].self, amount_of(tally));
    for (uint32_t at = (uint32_t)profile->stacks.count; at; at--) {
        struct node *parent = &nodes[profile->stacks.items[at - 1].parent + 1];
        amount_add(&parent->below, nodes[at].self);
        amount_add(&parent->below, nodes[at].below);
        nodes[at].next_sibling = parent->first_child;
        parent->first_child = at;
    }
    return nodes;
}

static void take_away(struct amount *from, struct amount part)
{
    from->count -= MIN(from->count, part.count);
    from->weight -= MIN(from->weight, part.weight);
}

static void keep_innermost(struct node *nodes, const struct profile *profile,
                           const uint32_t *definitions)
{
    AUTO_FREE uint32_t *innermost = allocate(profile->functions.count, sizeof *innermost);
    for (uint32_t at = nodes[0].first_child; at;) {
        uint32_t *inner = &innermost[definitions[profile_stack_function(profile, at - 1)]];
        nodes[at].outer = *inner;
        take_away(&nodes[*inner].below, nodes[at].self);
        take_away(&nodes[*inner].below, nodes[at].below);
        *inner = at;
        uint32_t next = nodes[at].first_child;
        for (; !next && at; at = profile->stacks.items[at - 1].parent + 1) {
            innermost[definitions[profile_stack_function(profile, at - 1)]] = nodes[at].outer;
            next = nodes[at].next_sibling;
        }
        at = next;
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_heat *a = left, *b = right;
    return COMPARE(a->definition, b->definition) ?: COMPARE(a->line, b->line);
}

heat_vector heat_of(const struct profile *profile, const uint32_t *definitions)
{
    AUTO_FREE struct node *nodes = sum_nodes(profile);
    keep_innermost(nodes, profile, definitions);
    heat_vector heat = {0};
    vector_reserve(&heat, 1);
    CLEANUP(word_map_deinit) struct word_map index = {0};
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        const struct node *node = &nodes[stack + 1];
        if (amount_is_zero(node->self) && amount_is_zero(node->below))
            continue;
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        uint32_t definition = definitions[frame->function];
        union word *known = word_map_put(&index, (uint64_t)definition << 32 | frame->line);
        if (!known->number) {
            vector_push(&heat, (struct line_heat){definition, frame->line});
            known->number = heat.count;
        }
        amount_add(&heat.items[known->number - 1].self, node->self);
        amount_add(&heat.items[known->number - 1].callees, node->below);
    }
    vector_sort(&heat, compare_lines);
    return heat;
}

void annotation_init_from_heat(struct annotation *annotation, const struct profile *profile,
                               const heat_vector *heat, uint32_t definition)
{
    /* A tail call may have left only an inner function on the stacks. */
    const struct function *function = &profile->functions.items[definition];
    bool is_whole = function->name == function->holder || !function->excerpt.count;
    *annotation = (struct annotation){
        .function = definition, .first_line = is_whole ? function->line : function->excerpt.line};
    vector_each (line, heat) {
        if (line->definition != definition)
            continue;
        vector_push(&annotation->lines.list,
                    (struct hit){line->line, line->self, line->callees, .callee = NO_INDEX});
        amount_add(&annotation->self, line->self);
        amount_add(&annotation->total, line->self);
        amount_add(&annotation->total, line->callees);
    }
    annotation->lines.sum = annotation->total;
}

void definitions_follow(struct profile *profile, const uint32_t *definitions, bool *marks,
                        const char *path)
{
    for (uint32_t i = 0; i < profile->functions.count; i++)
        marks[definitions[i]] |= marks[i];
    CLEANUP(word_map_deinit) struct word_map followed = {0};
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        const char *name = profile->functions.items[i].name;
        marks[i] = marks[definitions[i]];
        if (marks[i] && !word_map_put(&followed, (uintptr_t)name)->number++)
            excerpts_follow(profile, name, path);
    }
}
