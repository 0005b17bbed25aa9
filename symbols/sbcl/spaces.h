/* Finding the objects that hold machine code, by the indexes that the collector keeps. */
#pragma once

#include "symbols/sbcl/image.h"

/* A code object, or a funcallable instance, which holds two instructions. */
struct code_blob {
    uint64_t start, size;
    uint32_t text_offset; /* of the instructions; 0 for a funcallable instance */
    uint32_t serial;      /* code objects are numbered as they are finished; 0 if it has none */
    unsigned generation;  /* not known for an immobile blob, unless it is from the core */
    bool is_immobile;
};

static inline bool blob_is_permanent(const struct code_blob *blob)
{
    return blob->generation == PSEUDO_STATIC_GENERATION;
}

/* Sets the bounds of the spaces in IMAGE. */
void spaces_locate(struct sbcl_image *image);
/* Copies the index of the core's code, once IMAGE has its version and symbols. */
void spaces_load(struct sbcl_image *image);

/* Whether Lisp code could be at ADDRESS. Reads nothing. */
bool spaces_hold(const struct sbcl_image *image, uint64_t address);

/* Returns false if there is no blob at ADDRESS now, and also if the pass fails. */
bool spaces_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob);

typedef VECTOR(struct code_blob) blob_vector;

/* Appends all blobs, in order of address within each space. */
void spaces_list(struct sbcl_image *image, blob_vector *blobs);
