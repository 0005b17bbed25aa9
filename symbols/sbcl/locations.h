/* The compiler's record of which source form each stretch of a function came from. */
#pragma once

#include "symbols/sbcl/debug_funs.h"

struct code_location {
    uint32_t offset; /* from the code object's first instruction */
    uint32_t toplevel, form;
};

typedef VECTOR(struct code_location) location_vector;

/* Replaces LOCATIONS by FUN's, in order of offset; by none if they make no sense. */
void locations_decode(const struct debug_fun *fun, enum location_format format, uint32_t text_size,
                      location_vector *locations);
