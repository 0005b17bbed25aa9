/* The text space, where code never moves. A build without the immobile space has none. */
#pragma once

#include "symbols/sbcl/image.h"

/* Copies the index of the core's code, once IMAGE has its layout and symbols. */
void text_space_load(struct sbcl_image *image);

/* As in spaces.h. */
bool text_space_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob);
void text_space_list(struct sbcl_image *image, blob_vector *blobs);
