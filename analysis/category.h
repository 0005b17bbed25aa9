/*
 * Whose time a sample is: the collector's if any of its frames is of kind FUNCTION_GC; else of the
 * kind of its innermost frame.
 */
#pragma once

#include "profile/profile.h"

/* Returns an enum function_kind for each stack of PROFILE. The caller frees the array. */
uint8_t *category_of_stacks(const struct profile *profile);

/* Fills TOTALS, by enum function_kind. */
void category_totals(const struct profile *profile, struct amount totals[FUNCTION_KINDS]);
