/* The few lines that say where the time went, how sound the profile is, and what to do. */
#pragma once

#include "report/format.h"

/* Starts "You are spending 60% of your time in NAME". The profile's notes are not part of it. */
void summary_write(const struct profile *profile, const struct format_options *options, FILE *out);
