/* The instructions of each compiled version of the function, and of each place it is inlined. */
#pragma once

#include "report/annotation_table.h"

void annotation_write_code(const struct annotation *annotation, const struct profile *profile,
                           const struct annotation_options *options, FILE *out);
