/* A flame graph as one svg element that needs nothing else, with zoom, search and tooltips. */
#pragma once

#include "analysis/call_tree.h"
#include "util/buffer.h"

#include <stdio.h>

enum { FLAME_GRAPH_MAX_BOXES = 100000 }; /* beyond it the narrowest are left out, with a note */

struct flame_graph {
    const struct call_tree *tree;
    char *const
        *names; /* by caption, to show in place of its text, which is still searched; or NULL */
    const char *title;
    const char *subtitle;
    /*
     * Returns the colour of node number NODE as 0xRRGGBB, light enough for black text. Appends the
     * plain text that follows the node's name in its tooltip, in parentheses.
     */
    uint32_t (*describe)(const void *context, uint32_t node, struct buffer *details);
    const void *context;
};

/* The element holds a script and a style sheet. */
void flame_graph_write(const struct flame_graph *graph, FILE *out);
