/*
 * Finding the objects that hold machine code, in whichever space they are: the blobs of headers.h,
 * and the vectors through which C calls back.
 */
#pragma once

#include "symbols/sbcl/image.h"

/* Sets the bounds of the spaces in IMAGE. */
void spaces_locate(struct sbcl_image *image);
/* Learns what the functions below need, once IMAGE has its constants and symbols. */
void spaces_load(struct sbcl_image *image);

/* Returns false if there is no blob at ADDRESS now, and also if the pass fails. */
bool spaces_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob);

/* Appends all blobs but the trampolines of the static and fixed spaces, in order of address within
 * each space. */
void spaces_list(struct sbcl_image *image, blob_vector *blobs);
/* Appends a few dozen blobs of the core. */
void spaces_sample(struct sbcl_image *image, blob_vector *blobs);
