/* What `annotate` prints. Each part says what it lacks, and why. */
#pragma once

#include "report/annotation_table.h"

/* The heading, source and code of each function with samples that bears NAME, heaviest first.
 * NAME is the profile's own string. */
void annotation_write(const struct profile *profile, const char *name,
                      const struct annotation_options *options, FILE *out);

/* The function's source lines. */
void annotation_write_source(const struct annotation *annotation, const struct profile *profile,
                             const struct annotation_options *options, FILE *out);

/* The instructions of each compiled version of the function, and of each place it is inlined. */
void annotation_write_code(const struct annotation *annotation, const struct profile *profile,
                           const struct annotation_options *options, FILE *out);
