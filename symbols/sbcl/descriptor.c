#include "symbols/lisp.h"

const struct lisp lisp_sbcl = {
    .name = "SBCL",
    .roles = &sbcl_roles,
};
