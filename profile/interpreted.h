/* Bytecode does most of its work in routines of the runtime, so its self time says little. */
#pragma once

#include "profile/amount.h"

/*
 * Returns the interpreted function with most samples, or NO_INDEX, and sets *AMOUNT. A sample
 * counts for the innermost interpreted frame that has only foreign code and the Lisp system below.
 */
uint32_t interpreted_hottest(const struct profile *profile, struct amount *amount);
