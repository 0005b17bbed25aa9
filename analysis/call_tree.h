/*
 * A profile's stacks merged by function, with each function's totals: the view that reports and
 * drawings are made from. It holds only what has samples. Its order depends on the profile's
 * contents, not on the order of its tables. Nothing here recurses, so depth is no concern.
 */
#pragma once

#include "analysis/format_options.h"

/*
 * What nodes are merged by: a function; with `foreign_address`, a function at an address.
 * Two captions may have the same text: two lambdas, for instance.
 */
struct call_caption {
    const char *text; /* as from caption.h; lives as long as the tree */
    uint32_t function;
    bool has_namesake;   /* another caption has the same text */
    struct amount self;  /* the samples in which it is innermost */
    struct amount total; /* the samples that hold it, each counted once however deep it recurses */
};

struct call_node {
    uint32_t caption; /* NO_INDEX at the root */
    uint32_t parent;  /* NO_INDEX at the root */
    uint32_t depth;   /* 0 at the root, 1 for an outermost frame */
    uint32_t end;     /* the index after its last descendant */
    struct amount self, total;
};

struct call_tree {
    VECTOR(struct call_caption) captions; /* in order of text */
    /*
     * In preorder, the heaviest child first. Node 0 is a root above all stacks, with no caption.
     * The children of N: for (child = N + 1; child < nodes[N].end; child = nodes[child].end).
     */
    VECTOR(struct call_node) nodes;
    uint32_t *node_of_stack; /* 0 for a stack that has no samples in it or below it */
    struct amount total;
    uint32_t depth; /* of the deepest node */

    struct string_set texts; /* private */
};

#define AUTO_CALL_TREE CLEANUP(call_tree_destroy_indirect)

/* Of OPTIONS, only `foreign_address` matters. */
struct call_tree *call_tree_create(const struct profile *profile,
                                   const struct format_options *options);
void call_tree_destroy_indirect(struct call_tree **tree);

enum ranking { RANK_BY_SELF, RANK_BY_TOTAL };

/* Returns the indices of all captions, the heaviest first. The caller frees the array. */
uint32_t *call_tree_rank(const struct call_tree *tree, enum ranking ranking);

/* One caption directly under another. */
struct call_edge {
    uint32_t caller; /* NO_INDEX where the callee is an outermost frame */
    uint32_t callee;
    struct amount self;  /* the samples that end in this call */
    struct amount total; /* the samples that hold this call, each counted once */
};

typedef VECTOR(struct call_edge) call_edges;

/* Returns the edges, the heaviest first: AUTO_VECTOR call_edges edges = call_tree_edges(tree). */
call_edges call_tree_edges(const struct call_tree *tree);
