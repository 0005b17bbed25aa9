/* Objects of a Lisp heap that hold machine code, and the named ranges in them. */
#pragma once

#include "symbols/code_source.h"
#include "util/buffer.h"
#include "util/string_set.h"

struct code_blob {
    uint64_t start, size;
    uint32_t text_offset; /* of the instructions */
    uint32_t serial;      /* if the Lisp numbers its code as it is made; else 0 */
    unsigned generation;  /* if the Lisp's rules for epochs need it */
    uint64_t likeness;    /* blobs that share it have the same contents; 0 if it is not known */
    /* If it is at the same place with the same witness later on, it has stayed there; or 0. */
    uint64_t witness;
    bool is_immobile;  /* it may die, but it never moves */
    bool is_permanent; /* it neither moves nor dies, and nothing had its place before */
};

typedef VECTOR(struct code_blob) blob_vector;

struct blob_range {
    uint32_t offset; /* from the start of the blob */
    struct code_function function;
};

/* It holds no address, so it stays true when the blob moves. */
struct blob_contents {
    struct blob_range *ranges; /* in order, without overlap */
    size_t count;
};

enum contents_detail { NAMES_ONLY, WITH_SOURCE_AND_BYTES };

/* Returns the range that holds OFFSET, or NULL. */
const struct blob_range *contents_find(const struct blob_contents *contents, uint64_t offset);

/* Where contents are kept. A zeroed store is empty. */
struct contents_store {
    struct arena arena;
    struct string_set strings;
    struct word_map shared; /* contents by their hash, for a Lisp whose blobs have no likeness */
    size_t bytes;           /* about how much it holds */
};

/* Returns NULL if SIZE is 0. */
void *store_copy(struct contents_store *store, const void *bytes, size_t size);
const char *store_text(struct contents_store *store, const struct buffer *text);
/* The same for a namestring, which has a backslash before each would-be wildcard. */
const char *store_path(struct contents_store *store, const struct buffer *namestring);
/* Leaves STORE empty and usable. */
void contents_store_deinit(struct contents_store *store);
