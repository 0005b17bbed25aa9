/* A profile for an editor to show, as JSON. docs/emacs.md describes the fields. */
#pragma once

#include "report/format.h"

/* Needs owners_assign. Lines are given where their text now is. */
MUST_CHECK struct error *outline_write(const struct profile *profile,
                                       const struct format_options *options, FILE *out);
