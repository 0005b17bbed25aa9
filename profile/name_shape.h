/* What the printed name of a Lisp function says of the definition that it is part of. */
#pragma once

#include "util/buffer.h"

enum name_kind {
    NAME_GLOBAL,    /* APP::F, (COMMON-LISP:SETF APP::F) */
    NAME_METHOD,    /* (COMMON-LISP:METHOD APP::F (APP::SQUARE)) */
    NAME_LOCAL,     /* a local function or a lambda */
    NAME_FORM,      /* a top-level form */
    NAME_GENERATED, /* made by the Lisp for a name, as (COMMON-LISP:MAKE-INSTANCE APP::SQUARE) is */
};

struct name_shape {
    enum name_kind kind;
    /* The name of the function, generic function or macro that holds it; empty if none does. */
    struct buffer holder;
    struct buffer file; /* the one that it is :IN; may be empty */
};

#define AUTO_NAME_SHAPE CLEANUP(name_shape_deinit)

struct name_shape name_shape_of(const char *name);
void name_shape_deinit(struct name_shape *shape);
