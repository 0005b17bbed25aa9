/* The Lisps that we know. */
#pragma once

#include "symbols/lisp.h"

extern const struct lisp lisp_sbcl, lisp_ccl, lisp_ecl;

/* Ends with NULL. */
extern const struct lisp *const lisps[];

/* For symbolizer_options. */
extern const struct lisp_list known_lisps;
