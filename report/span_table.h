/* Each span's name, with its count and durations. */
#pragma once

#include "profile/profile.h"

/* Adds to LINES a heading and at most LIMIT rows, the longest in all first; or nothing. */
void span_table_add_lines(struct string_set *lines, const struct profile *profile, size_t limit);
