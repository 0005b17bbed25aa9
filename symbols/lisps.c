#include "symbols/lisps.h"

#include <stddef.h>

const struct lisp *const lisps[] = {&lisp_sbcl, &lisp_ccl, &lisp_ecl, NULL};
