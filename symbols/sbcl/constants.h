/* The tags, slots and sizes that an image states, as the values of SB-VM's constants. */
#pragma once

#include "symbols/sbcl/image.h"

struct sbcl_constant {
    const char *name;
    /* For an image that has dropped the symbol, as a tree shaker does. The checks then decide. */
    unsigned usual;
};

/* The first two are empty. */
extern const struct sbcl_constant sbcl_widetags[WIDETAG_COUNT];

/* Completes IMAGE's layout. Fails the pass if it contradicts layout.h, or what has been probed. */
void constants_read(struct sbcl_image *image);
