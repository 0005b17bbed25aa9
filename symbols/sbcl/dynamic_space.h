/* The dynamic space, where code has pages of its own, under either collector. */
#pragma once

#include "symbols/sbcl/image.h"

enum { PAGE_TYPES = 8 };

struct page_entry {
    /* From the page's start to that of an object: in pages if the lowest bit is set, else words. */
    uint32_t back;
    uint16_t use;
    uint8_t type, generation;
    uint8_t flags; /* the whole byte that has the type */
};

/* From a word of the page table. The lowest bit of the use is a flag. */
static inline struct page_entry page_entry_of(uint64_t word)
{
    return (struct page_entry){word, word >> 32 & ~1, (word >> 48) % PAGE_TYPES, word >> 56,
                               word >> 48};
}

/* Learns from the core's pages how the page table is to be read. */
void dynamic_space_probe(struct sbcl_image *image);

/* Whether ADDRESS, which is in this space, is known to be on a page of the core. */
bool dynamic_space_is_core(struct sbcl_image *image, uint64_t address);

/* As in spaces.h. */
bool dynamic_space_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob);
void dynamic_space_list(struct sbcl_image *image, blob_vector *blobs);
void dynamic_space_sample(struct sbcl_image *image, size_t count, blob_vector *blobs);
