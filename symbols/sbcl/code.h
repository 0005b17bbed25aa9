/* From a blob of code to the named ranges in it. */
#pragma once

#include "symbols/code_source.h"
#include "symbols/sbcl/spaces.h"

struct blob_range {
    uint32_t offset; /* from the start of the blob */
    struct code_function function;
};

/* It holds no address, so it stays true when the blob moves. */
struct blob_contents {
    struct blob_range *ranges; /* in order, without overlap */
    size_t count;
};

/* Where contents are kept. A zeroed store is empty. */
struct contents_store {
    struct arena arena;
    struct string_set strings;
    size_t bytes; /* about how much it holds */
};

void contents_store_deinit(struct contents_store *store);

enum contents_detail { NAMES_ONLY, WITH_SOURCE_AND_BYTES };

/* Returns NULL if the pass fails, which it does for a blob that is not finished. */
const struct blob_contents *contents_read(struct sbcl_image *image, const struct code_blob *blob,
                                          enum contents_detail detail,
                                          struct contents_store *store);

/* Returns the range that holds OFFSET, or NULL. */
const struct blob_range *contents_find(const struct blob_contents *contents, uint64_t offset);
