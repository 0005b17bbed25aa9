/* Matching names against the tables of util/role.h and util/front.h. */
#pragma once

#include <stdbool.h>

/* PATTERNS may be NULL. */
bool name_patterns_match(const char *const *patterns, const char *name);

/* The patterns have one colon, since versions differ in what they export. The caller frees it. */
char *name_with_single_colons(const char *name);
