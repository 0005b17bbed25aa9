/* Decides, from the Lisps' tables of names, what each function of a profile is. */
#pragma once

#include "profile/profile.h"

/*
 * Gives each function its package and its role. A role that it has already stands only if no table
 * knows its name, so an older file gets today's roles. An entry to the collector also gets the kind
 * FUNCTION_GC, and frames learn whether they box a float. Call this on a profile that was read from
 * a file, before any analysis.
 */
void roles_assign(struct profile *profile);
