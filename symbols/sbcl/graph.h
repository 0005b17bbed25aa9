/* The objects in a copy of an SBCL's heap, and the references between them. */
#pragma once

#include "symbols/heap/retention.h"
#include "symbols/sbcl/heap_copy.h"

struct sbcl_graph {
    struct object_graph base;
    struct sbcl_image *image; /* which reads the copy */
    const struct heap_copy *copy;
    /* An object's number is that of its 16 bytes, counted through all the spaces. */
    struct numbered_space {
        struct address_range range;
        const uint64_t *words;
        uint32_t first;
    } spaces[HEAP_SPACES];
    object_vector definers; /* all symbols and fdefns */
};

/*
 * Finds the objects, and gives CENSUS their types and the bytes that make no sense. GRAPH starts
 * with only its image and its copy, and gets no roots.
 */
void graph_find_objects(struct sbcl_graph *graph, const struct census_options *options,
                        struct census *census);
void graph_deinit(struct sbcl_graph *graph);

/* Returns the number of the object that WORD points to, or NO_INDEX. WORD may be anything. */
uint32_t graph_object(const struct sbcl_graph *graph, uint64_t word);
