/* The assembly routines of CCL's kernel that run on the Lisp stack. They have no unwind tables. */
#pragma once

#include "symbols/location.h"

enum subprimitive {
    NO_SUBPRIMITIVE,
    SUBPRIMITIVE_PLAIN,
    SUBPRIMITIVE_FOR_VALUES, /* ret1valn, which stands in for the return address of such a call */
    SUBPRIMITIVE_CALLBACK,   /* C calls Lisp through it */
    SUBPRIMITIVE_TOPLEVEL,   /* it calls a thread's first function */
};

enum subprimitive subprimitive_at(const struct location *location);

/* How a subprimitive will get back to Lisp, from one place in it. */
struct way_back {
    enum {
        BY_STACK,    /* or in no way that its code shows */
        BY_R10,      /* the return address is there */
        BY_FRAME,    /* it will take down the frame that RBP points to */
        BY_POPPING,  /* the same, but RBP is stale, and the frame is `pops` words up the stack */
        FROM_C_STACK /* it is on the C stack now */
    } kind;
    unsigned pops;
};

struct way_back subprimitive_way_back(const struct location *location);
