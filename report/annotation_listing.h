/* What `annotate` prints. Each part says what it lacks, and why. */
#pragma once

#include "report/annotation_table.h"

/* The heading, source and code of each function with samples that bears NAME, heaviest first.
 * NAME is the profile's own string. */
void annotation_write(const struct profile *profile, const char *name,
                      const struct annotation_options *options, FILE *out);
