/* All the functions of a live SBCL at one moment. */
#pragma once

#include "symbols/sbcl/code.h"

struct sbcl_listing {
    VECTOR(struct listed_range {
        uint64_t start, size;
        const char *name;
    })
    ranges;            /* in order of address */
    size_t movable;    /* how many of them the next collection may move or free */
    size_t unreadable; /* blobs that are left out: those still being made, mostly */
    struct contents_store store;
};

/* Waits a while for a Lisp that is starting or collecting. LISTING is to be freed in any case. */
MUST_CHECK struct error *sbcl_listing_read(pid_t pid, struct sbcl_listing *listing);
void sbcl_listing_deinit(struct sbcl_listing *listing);
