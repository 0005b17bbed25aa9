/* The few lines that say where the time went, how sound the profile is, and what to do. */
#pragma once

#include "analysis/advice.h"
#include "report/format.h"
#include "util/buffer.h"

/* Starts "You are spending 60% of your time in NAME". The profile's notes are not part of it. */
void summary_write(const struct profile *profile, const struct format_options *options, FILE *out);

/* Appends the summary's first line. Returns the function that it names, or NO_INDEX. */
uint32_t summary_append_verdict(struct buffer *out, const struct profile *profile);

/* Appends "62% goes to bignum multiplication, from APP::FACT (60%)". The remedy is in the rule. */
void summary_append_advice(struct buffer *out, const struct profile *profile,
                           const struct advice *advice);
