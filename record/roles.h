/* Decides, from the Lisps' tables of names, what each function of a profile is. */
#pragma once

#include "profile/profile.h"

/*
 * Gives each function its package, and its role if it has none. An entry to the collector also gets
 * the kind FUNCTION_GC. Call this on a profile that was read from a file, before any analysis.
 */
void roles_assign(struct profile *profile);
