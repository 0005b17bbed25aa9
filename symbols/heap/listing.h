/* All the functions of a live Lisp at one moment. */
#pragma once

#include "symbols/heap/image.h"

struct heap_listing {
    VECTOR(struct listed_range {
        uint64_t start, size;
        const char *name;
    })
    ranges;            /* in order of address */
    size_t movable;    /* how many of them the next collection may move or free */
    size_t unreadable; /* blobs that are left out: those still being made, mostly */
    struct contents_store store;
};

/*
 * Takes over RUNTIME, and fills the zeroed LISTING, which is to be freed in any case. Waits a while
 * for a Lisp that is starting or collecting.
 */
MUST_CHECK struct error *heap_listing_read(const struct heap_reader *reader,
                                           const struct lisp_runtime *runtime,
                                           struct heap_listing *listing);
void heap_listing_deinit(struct heap_listing *listing);
