/* A copy of an SBCL's heap in which no pointer is from before a collection that has moved its
 * object. */
#pragma once

#include "symbols/heap/census.h"
#include "symbols/heap/mirror.h"
#include "symbols/heap/watch.h"
#include "symbols/sbcl/thread_memory.h"

enum heap_space { SPACE_READ_ONLY, SPACE_FIXED, SPACE_TEXT, SPACE_DYNAMIC, HEAP_SPACES };

struct copied_page {
    uint64_t entry;   /* its word of the page table, in the dynamic space */
    uint32_t used;    /* bytes */
    uint32_t copied;  /* how many of those we have */
    uint8_t youngest; /* the youngest generation that the copy points to */
};

struct copied_space {
    struct address_range range; /* empty if the image has no such space */
    uint8_t *bytes;
    VECTOR(struct copied_page) pages;
};

struct heap_copy {
    struct mirror mirror; /* enough for all that reads objects, packages and structures */
    struct copied_space spaces[HEAP_SPACES];
    thread_memory_vector threads;
    object_vector runtime_roots;
    uint64_t pause;
};

/* Returns about how much memory a copy would take now. */
uint64_t heap_copy_size(const struct sbcl_image *image);

/*
 * Fills in the zeroed COPY, which is to be freed in any case. If the collector never rests for long
 * enough, the pages that it kept moving are left out.
 */
MUST_CHECK struct error *heap_copy_take(struct heap_watch *watch,
                                        const struct census_options *options,
                                        struct heap_copy *copy);
void heap_copy_deinit(struct heap_copy *copy);
