/* Adding one profile to another. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/*
 * Adds FROM to INTO, as if it had been recorded just after it: durations add up, and timelines
 * and traces are laid end to end. Profiles of different events are refused, and INTO is unchanged.
 */
MUST_CHECK struct error *profile_merge(struct profile *into, const struct profile *from);
