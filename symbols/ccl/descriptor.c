#include "symbols/lisp.h"

const struct lisp lisp_ccl = {
    .name = "CCL",
    .roles = &ccl_roles,
};
