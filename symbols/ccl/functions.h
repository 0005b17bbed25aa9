/* CCL's function objects, each of which is a blob with one range of code. */
#pragma once

#include "symbols/ccl/objects.h"

/* These are as in struct heap_reader. */
bool functions_find(struct lisp_image *image, uint64_t address, struct code_blob *blob);
void functions_list(struct lisp_image *image, blob_vector *blobs);
const struct blob_contents *functions_read(struct lisp_image *base, const struct code_blob *blob,
                                           enum contents_detail detail,
                                           struct contents_store *store);
