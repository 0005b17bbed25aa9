/* Our own JSON format, described in docs/saved-profiles.md. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

#include <stdio.h>

enum { SAVED_VERSION = 1 };

/* The text holds no "<", so it can stand inside an HTML script element as it is. */
void saved_write(const struct profile *profile, FILE *out);

/*
 * Checks every index and range, and merges equal rows. The profile has at least one event, a
 * thread for each tally and span, and spans that nest. On failure *PROFILE is left alone.
 */
MUST_CHECK struct error *saved_read(const char *text, size_t size, struct profile **profile);
