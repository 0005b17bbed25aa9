/*
 * Finding the objects that hold machine code, by the indexes that the collector keeps. A blob is a
 * code object, or a funcallable instance, which holds two instructions and has no `text_offset`.
 */
#pragma once

#include "symbols/sbcl/image.h"

/* Sets the bounds of the spaces in IMAGE. */
void spaces_locate(struct sbcl_image *image);
/* Copies the index of the core's code, once IMAGE has its version and symbols. */
void spaces_load(struct sbcl_image *image);

/* Returns false if there is no blob at ADDRESS now, and also if the pass fails. */
bool spaces_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob);

/* Appends all blobs, in order of address within each space. */
void spaces_list(struct sbcl_image *image, blob_vector *blobs);
