/* All that is particular to one Lisp, apart from how to start it. symbols/lisps.h lists them. */
#pragma once

#include "util/role.h"

struct lisp {
    const char *name; /* such as "SBCL" */
    const struct role_table *roles;
};

extern const struct role_table sbcl_roles, ccl_roles, ecl_roles;
