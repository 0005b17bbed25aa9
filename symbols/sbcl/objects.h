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

static inline uint64_t object_address(lisp_object object)
{
    return object - object % OBJECT_ALIGNMENT;
}

static inline uint64_t object_word(struct sbcl_image *image, lisp_object object, uint64_t index)
{
    return remote_word(&image->base.memory, object_address(object) + index * WORD_BYTES);
}

/* From the header, or from an immediate value itself; 0 for a fixnum or a list. */
enum widetag object_widetag(struct sbcl_image *image, lisp_object object);

/* The value of a fixnum that is not negative. */
uint64_t object_index(struct sbcl_image *image, lisp_object object);
/* Replaces WORDS by the two's complement digits of a fixnum or bignum, lowest first. */
void integer_words(struct sbcl_image *image, lisp_object integer, object_vector *words);

bool is_cons(const struct sbcl_image *image, lisp_object object);
lisp_object cons_car(struct sbcl_image *image, lisp_object cons);
lisp_object cons_cdr(struct sbcl_image *image, lisp_object cons);

/* A simple vector of any objects, or of integers of some size. */
bool is_vector(struct sbcl_image *image, lisp_object object);
uint64_t vector_length(struct sbcl_image *image, lisp_object vector);
/* An integer comes as a fixnum, without the bits that do not fit one. */
lisp_object vector_element(struct sbcl_image *image, lisp_object vector, uint64_t index);
/* Appends the contents of a vector of signed or unsigned bytes. */
void vector_bytes(struct sbcl_image *image, lisp_object vector, struct buffer *out);

bool is_string(struct sbcl_image *image, lisp_object object);
/* Appends STRING as UTF-8. What that cannot hold, and NUL, becomes U+FFFD. */
void string_text(struct sbcl_image *image, lisp_object string, struct buffer *out);

/* These take any symbol but NIL. */
void symbol_name(struct sbcl_image *image, lisp_object symbol, struct buffer *out);
lisp_object symbol_value(struct sbcl_image *image, lisp_object symbol);
unsigned symbol_package_number(struct sbcl_image *image, lisp_object symbol);
