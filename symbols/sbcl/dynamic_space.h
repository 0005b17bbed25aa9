/* The dynamic space, where code has pages of its own, under either collector. */
#pragma once

#include "symbols/sbcl/image.h"

/* Learns from the core's pages how the page table is to be read. */
void dynamic_space_probe(struct sbcl_image *image);

/* Whether ADDRESS, which is in this space, is known to be on a page of the core. */
bool dynamic_space_is_core(struct sbcl_image *image, uint64_t address);

/* As in spaces.h. */
bool dynamic_space_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob);
void dynamic_space_list(struct sbcl_image *image, blob_vector *blobs);
void dynamic_space_sample(struct sbcl_image *image, size_t count, blob_vector *blobs);
