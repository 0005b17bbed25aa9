/* Matching text against the program's own regular expressions. */
#pragma once

#include <stdbool.h>

/* Whether all of TEXT matches PATTERN, which is a valid POSIX extended regular expression. */
bool pattern_matches(const char *pattern, const char *text);
