/*
 * Folded stacks in which each line counts its callees too, as cl-flamegraph writes them.
 * PROFILE has one tally at most for each stack, whose count and weight are equal.
 */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/* Whether the counts could be inclusive, and would be odd otherwise. */
bool inclusive_is_likely(const struct profile *profile);

/* Takes its callees' counts from each stack's. A caller that has no line has no self count. */
MUST_CHECK struct error *inclusive_to_self(struct profile *profile);
