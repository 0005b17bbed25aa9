/* Which roots keep each object of a heap alive. It knows nothing of any Lisp's objects. */
#pragma once

#include "symbols/heap/census.h"

/* Objects have numbers, with gaps between them. */
typedef VECTOR(uint32_t) number_vector;

struct references {
    number_vector strong;
    /* Entries of a weak table: it keeps the target for as long as something keeps the trigger. */
    VECTOR(struct weak_reference { uint32_t trigger, target; }) weak;
};

struct root_reference {
    uint32_t root;         /* an index into the census's roots */
    uint32_t first, count; /* all objects with these numbers */
    /* The object is this root's whoever else refers to it, as a symbol is its package's. */
    bool is_anchor;
};

struct object_graph {
    uint32_t size;   /* no object has this number, or a higher one */
    uint32_t *marks; /* by number: its type + 1, or 0 for a gap */
    uint64_t object_count;
    VECTOR(struct root_reference) roots;
    uint64_t (*bytes)(const struct object_graph *graph, uint32_t object);
    /* Appends what OBJECT refers to. It may ask whether a mark is 0, but not what it is. */
    void (*scan)(struct object_graph *graph, uint32_t object, struct references *references);
};

/*
 * Fills in the holdings of CENSUS, which has its roots and types. It overwrites the marks. What a
 * variable, a binding or a function keeps is not shared with a stack, whose words may be stale or
 * about to go. Packages and the image get what is left after that.
 */
void retention_trace(struct object_graph *graph, const struct census_options *options,
                     struct census *census);
