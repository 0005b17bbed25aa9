/* The source text and instructions that a page holds. html/data/source.js reads them. */
#pragma once

#include "analysis/format_options.h"

#include <stdio.h>

/*
 * Writes a JSON object with those of the hot functions, which it reads from their files now.
 * Returns how many definitions it holds the text of. DETAIL is not SOURCE_NONE.
 */
size_t source_write(const struct profile *profile, enum source_detail detail, FILE *out);
