/* The function's source lines. */
#pragma once

#include "report/annotation_table.h"

void annotation_write_source(const struct annotation *annotation, const struct profile *profile,
                             const struct annotation_options *options, FILE *out);
