/* What `annotate` prints. Each part says what it lacks, and why. */
#pragma once

#include "report/annotation_table.h"
#include "util/error.h"

/*
 * Writes the heading, source and code of what TYPED means, the heaviest first: see
 * analysis/lookup.h. If it is NULL, that is the verdict's function. Needs owners_assign. Lines move
 * to where their text now is, and names may change, so PROFILE is of no further use.
 */
MUST_CHECK struct error *annotation_write(struct profile *profile, const char *typed,
                                          const struct annotation_options *options, FILE *out);
