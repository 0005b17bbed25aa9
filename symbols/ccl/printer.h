/* CCL's objects, as symbols/heap/printer.h writes them. */
#pragma once

#include "symbols/ccl/objects.h"

/*
 * Appends NAME, which is what a function has for one. A method comes out as (COMMON-LISP:METHOD
 * NAME QUALIFIER... (SPECIALIZER...)). What cannot be a function's name fails the pass.
 */
void ccl_print_name(struct ccl_image *image, lisp_object name, struct buffer *out);
