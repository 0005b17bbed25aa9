/* Bytecode does most of its work in routines of the runtime, so its self time says little. */
#pragma once

#include "profile/profile.h"

/*
 * Returns the function with most samples, and sets *AMOUNT; or NO_INDEX if nothing is interpreted.
 * Foreign code and the Lisp system count for the interpreted function that calls them.
 */
uint32_t interpreted_hottest(const struct profile *profile, struct amount *amount);
