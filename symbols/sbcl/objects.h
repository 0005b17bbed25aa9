/*
 * Lisp objects in an image. Each accessor checks the object's type and bounds; if they are wrong
 * it gives zero or nothing, and fails the pass (see memory.h).
 */
#pragma once

#include "symbols/sbcl/image.h"
#include "util/buffer.h"

static inline bool has_lowtag(lisp_object object, enum lowtag lowtag)
{
    return object % OBJECT_ALIGNMENT == lowtag;
}

static inline bool is_fixnum(lisp_object object)
{
    return object % 2 == 0;
}

static inline bool is_pointer(lisp_object object)
{
    return object % 4 == 3;
}

static inline uint64_t object_address(lisp_object object)
{
    return object - object % OBJECT_ALIGNMENT;
}

static inline uint64_t object_word(struct sbcl_image *image, lisp_object object, uint64_t index)
{
    return remote_word(&image->base.memory, object_address(object) + index * WORD_BYTES);
}

static inline enum widetag header_widetag(const struct sbcl_image *image, uint64_t header)
{
    return image->layout.widetags[(uint8_t)header];
}

/* From the header, or from an immediate value itself; WIDETAG_NONE for a fixnum or a list. */
enum widetag object_widetag(struct sbcl_image *image, lisp_object object);

/* The value of a fixnum that is not negative. */
uint64_t object_index(struct sbcl_image *image, lisp_object object);
/* Replaces WORDS by the two's complement digits of a fixnum or bignum, lowest first. */
void integer_words(struct sbcl_image *image, lisp_object integer, object_vector *words);

bool is_cons(const struct sbcl_image *image, lisp_object object);
lisp_object cons_car(struct sbcl_image *image, lisp_object cons);
lisp_object cons_cdr(struct sbcl_image *image, lisp_object cons);

static inline uint64_t vector_data(lisp_object vector)
{
    return object_address(vector) + VECTOR_DATA_WORD * WORD_BYTES;
}

/* A simple vector of any objects, or of integers of some size. */
bool is_vector(struct sbcl_image *image, lisp_object object);
uint64_t vector_length(struct sbcl_image *image, lisp_object vector);
/* The words that such a vector takes, with its header. */
uint64_t vector_words(struct sbcl_image *image, lisp_object vector);
/* An integer comes as a fixnum, without the bits that do not fit one. */
lisp_object vector_element(struct sbcl_image *image, lisp_object vector, uint64_t index);
/* Appends the contents of a vector of signed or unsigned bytes. */
void vector_bytes(struct sbcl_image *image, lisp_object vector, struct buffer *out);

bool is_string(struct sbcl_image *image, lisp_object object);
/* Appends STRING as UTF-8. What that cannot hold, and NUL, becomes U+FFFD. */
void string_text(struct sbcl_image *image, lisp_object string, struct buffer *out);

/* The rest of a symbol's name word may hold the number of its package. */
#define SYMBOL_NAME_MASK ((UINT64_C(1) << 48) - 1)

/* These take any symbol but NIL. */
lisp_object symbol_name_string(struct sbcl_image *image, lisp_object symbol);
void symbol_name(struct sbcl_image *image, lisp_object symbol, struct buffer *out);
lisp_object symbol_value(struct sbcl_image *image, lisp_object symbol);
uint64_t symbol_package_key(struct sbcl_image *image, lisp_object symbol);
