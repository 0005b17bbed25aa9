#include "analysis/annotation.h"

/* What is known about one node of the tree of stacks. */
struct node {
    struct amount own;     /* samples that end here */
    struct amount below;   /* samples in its descendants */
    struct amount inlined; /* the part of `below` that ran in this very machine frame */
    struct amount called;  /* the rest of `below` */
    uint32_t outer;        /* the nearest ancestor in the annotated function; or NO_INDEX */
    uint32_t host;         /* itself, or the ancestor that it is inlined into */
    uint32_t heaviest;     /* child; or NO_INDEX */
};

static const struct frame *frame_of(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

static struct amount total_of(const struct node *node)
{
    struct amount total = node->own;
    amount_add(&total, node->below);
    return total;
}

static void link_nodes(struct node *nodes, const struct profile *profile, uint32_t function)
{
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        nodes[stack] = (struct node){.outer = NO_INDEX, .host = stack, .heaviest = NO_INDEX};
        if (parent == NO_INDEX)
            continue;
        nodes[stack].outer =
            frame_of(profile, parent)->function == function ? parent : nodes[parent].outer;
        if (frame_of(profile, stack)->is_inlined)
            nodes[stack].host = nodes[parent].host;
    }
}

static void sum_nodes(struct node *nodes, const struct profile *profile)
{
    vector_each (tally, &profile->tallies)
        amount_add(&nodes[tally->stack].own, amount_of(tally));
    for (uint32_t stack = profile->stacks.count; stack--;) {
        if (profile->stacks.items[stack].parent == NO_INDEX)
            continue;
        struct node *node = &nodes[stack], *parent = &nodes[profile->stacks.items[stack].parent];
        struct amount total = total_of(node);
        amount_add(&parent->below, total);
        if (frame_of(profile, stack)->is_inlined) {
            amount_add(&parent->inlined, node->own);
            amount_add(&parent->inlined, node->inlined);
            amount_add(&parent->called, node->called);
        } else {
            amount_add(&parent->called, total);
        }
        if (parent->heaviest == NO_INDEX ||
            amount_compare(total, total_of(&nodes[parent->heaviest])) < 0)
            parent->heaviest = stack;
    }
}

static struct hit *add_hit(struct hits *hits, uint32_t place, struct amount self,
                           struct amount callees)
{
    union word *successor = word_map_put(&hits->index, place);
    if (!successor->number) {
        vector_push(&hits->list, (struct hit){.place = place, .callee = NO_INDEX});
        successor->number = hits->list.count;
    }
    struct hit *hit = &hits->list.items[successor->number - 1];
    amount_add(&hit->self, self);
    amount_add(&hit->callees, callees);
    amount_add(&hits->sum, self);
    amount_add(&hits->sum, callees);
    return hit;
}

static void add_to_line(struct annotation *annotation, const struct profile *profile,
                        const struct node *nodes, uint32_t stack)
{
    uint32_t line = frame_of(profile, stack)->line, outer = nodes[stack].outer;
    while (outer != NO_INDEX && frame_of(profile, outer)->line != line)
        outer = nodes[outer].outer;
    add_hit(&annotation->lines, line, nodes[stack].own,
            outer == NO_INDEX ? nodes[stack].below : (struct amount){0});
}

static struct hits *hits_of_code(struct annotation *annotation, uint32_t code)
{
    vector_each (known, &annotation->codes)
        if (known->code == code)
            return &known->hits;
    vector_push(&annotation->codes, (struct code_hits){.code = code});
    return &vector_last(&annotation->codes)->hits;
}

static void add_to_offset(struct annotation *annotation, const struct profile *profile,
                          const struct node *nodes, uint32_t stack)
{
    const struct frame *frame = frame_of(profile, stack);
    const struct node *node = &nodes[stack];
    uint32_t outer = node->outer;
    if (outer != NO_INDEX && nodes[outer].host == node->host)
        return; /* inlined into itself, and counted there */
    while (outer != NO_INDEX && (frame_of(profile, outer)->code != frame->code ||
                                 frame_of(profile, outer)->offset != frame->offset))
        outer = nodes[outer].outer;
    struct amount self = node->own;
    amount_add(&self, node->inlined);
    struct hit *hit = add_hit(hits_of_code(annotation, frame->code), frame->offset, self,
                              outer == NO_INDEX ? node->called : (struct amount){0});
    if (!hit->line || !amount_is_zero(self))
        hit->line = frame->line;
    if (node->heaviest != NO_INDEX &&
        amount_compare(total_of(&nodes[node->heaviest]), hit->callee_amount) < 0) {
        hit->callee = frame_of(profile, node->heaviest)->function;
        hit->callee_is_inlined = frame_of(profile, node->heaviest)->is_inlined;
        hit->callee_amount = total_of(&nodes[node->heaviest]);
    }
}

static int compare_hits(const void *left, const void *right)
{
    return COMPARE(((const struct hit *)left)->place, ((const struct hit *)right)->place);
}

static int compare_codes(const void *left, const void *right)
{
    const struct code_hits *a = left, *b = right;
    return amount_compare(a->hits.sum, b->hits.sum) ?: COMPARE(a->code, b->code);
}

static void finish_hits(struct hits *hits)
{
    vector_sort(&hits->list, compare_hits);
    word_map_deinit(&hits->index);
}

void annotation_init(struct annotation *annotation, const struct profile *profile,
                     uint32_t function)
{
    *annotation = (struct annotation){function, profile->functions.items[function].line};
    AUTO_FREE struct node *nodes = allocate(profile->stacks.count, sizeof *nodes);
    link_nodes(nodes, profile, function);
    sum_nodes(nodes, profile);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        struct amount total = total_of(&nodes[stack]);
        if (frame_of(profile, stack)->function != function || amount_is_zero(total))
            continue;
        amount_add(&annotation->self, nodes[stack].own);
        if (nodes[stack].outer == NO_INDEX)
            amount_add(&annotation->total, total);
        add_to_line(annotation, profile, nodes, stack);
        add_to_offset(annotation, profile, nodes, stack);
    }
    finish_hits(&annotation->lines);
    vector_each (code, &annotation->codes)
        finish_hits(&code->hits);
    vector_sort(&annotation->codes, compare_codes);
}

void annotation_deinit(struct annotation *annotation)
{
    vector_deinit(&annotation->lines.list);
    vector_each (code, &annotation->codes)
        vector_deinit(&code->hits.list);
    vector_deinit(&annotation->codes);
}

const struct hit *hits_find(const struct hits *hits, uint32_t place)
{
    struct hit key = {.place = place};
    return hits->list.count
               ? bsearch(&key, hits->list.items, hits->list.count, sizeof key, compare_hits)
               : NULL;
}
