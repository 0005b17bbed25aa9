/* The size of each kind of object, what its type is called, and whether it holds others. */
#pragma once

#include "symbols/sbcl/layout.h"

struct shape {
    const char *type; /* NULL for what is not an object; an instance's class says more */
    bool is_boxed;    /* any word after its header may be a pointer */
    enum sizing {
        SIZED_AS_CONS, /* the word is an immediate value, and no header */
        SIZED_BY_BYTE,
        SIZED_BY_SHORT,
        SIZED_BY_DIGITS,
        SIZED_BY_UPPER_HALF,
        SIZED_BY_LENGTH,
        SIZED_BY_RANK,
        SIZED_AS_INSTANCE,
        SIZED_AS_SYMBOL,
        SIZED_AS_FDEFN,
        SIZED_AS_WEAK_POINTER,
        SIZED_UNKNOWN,
    } sizing;
    uint8_t element_bits;
};

/* That of WIDETAG_NONE is a cons. */
extern const struct shape sbcl_shapes[WIDETAG_COUNT];

/* The bytes of the object whose first two words are WORDS; 0 if they make no sense. */
uint64_t shape_size(const struct sbcl_layout *layout, const uint64_t *words);
