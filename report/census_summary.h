/* The words for a census of a heap. The profile needs owners_assign. */
#pragma once

#include "analysis/format_options.h"
#include "util/buffer.h"

#include <stdio.h>

/* Appends "99.2 MB of 148 MB is kept by APP::*SESSIONS*: 400,000 APP::SESSION, each with a CONS".
 */
void census_append_verdict(struct buffer *out, const struct profile *profile);

void census_summary_write(const struct profile *profile, const struct format_options *options,
                          FILE *out);
