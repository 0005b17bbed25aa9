/*
 * The headers of the objects that lie among code. A blob is a code object, or a funcallable
 * instance, which holds two instructions and has no `text_offset`.
 */
#pragma once

#include "symbols/sbcl/image.h"

/* The size of the object at ADDRESS. One that cannot lie among code fails the pass. */
uint64_t header_size(struct sbcl_image *image, uint64_t address);

/* Fills in BLOB from the object at its start. Returns false if that is dead, or holds no code. */
bool header_read_blob(struct sbcl_image *image, struct code_blob *blob);

/* Whether the header of an object outside the dynamic space says that it came with the core. */
bool header_is_of_core(struct sbcl_image *image, uint64_t address);

/* Finds where code has its serial number, if it is there in all of BLOBS. */
void headers_probe_serials(struct sbcl_image *image, const blob_vector *blobs);
