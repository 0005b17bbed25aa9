/* The viewer as one HTML file that holds a whole saved profile. It also defines format_html. */
#pragma once

#include "analysis/diff.h"
#include "report/format.h"

/* DIFF is NULL unless PROFILE holds its two sides. Such a page has no source. */
void page_write(const struct profile *profile, const struct format_options *options,
                const struct diff *diff, FILE *out);

/* Reads back the profile in a page that format_html wrote. */
MUST_CHECK struct error *page_read(const char *text, size_t size, struct profile **profile);
