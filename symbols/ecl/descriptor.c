#include "symbols/lisp.h"

const struct lisp lisp_ecl = {
    .name = "ECL",
    .roles = &ecl_roles,
};
