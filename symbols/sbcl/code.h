/* From a blob of code to the named ranges in it. */
#pragma once

#include "symbols/sbcl/spaces.h"

/* Returns NULL if the pass fails, which it does for a blob that is not finished. */
const struct blob_contents *contents_read(struct sbcl_image *image, const struct code_blob *blob,
                                          enum contents_detail detail,
                                          struct contents_store *store);
