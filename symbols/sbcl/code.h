/* From a blob of code to the named ranges in it. */
#pragma once

#include "symbols/sbcl/image.h"

/* Finds the word with the debug information, unless that is known, and the format of locations. */
void contents_probe(struct sbcl_image *image, const blob_vector *blobs);

/* Returns NULL if the pass fails, which it does for a blob that is not finished. */
const struct blob_contents *contents_read(struct sbcl_image *image, const struct code_blob *blob,
                                          enum contents_detail detail,
                                          struct contents_store *store);
