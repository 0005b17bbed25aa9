/* A comparison in the viewer: both profiles as one, in which a label tells them apart. */
#pragma once

#include "analysis/diff.h"
#include "report/format.h"

void compared_write_page(const struct diff *diff, const struct format_options *options, FILE *out);
