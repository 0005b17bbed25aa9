/* The words for advice, which the summary and the page share. */
#pragma once

#include "analysis/advice.h"
#include "analysis/format_options.h"
#include "util/buffer.h"

#include <stdio.h>

/* Appends "62% goes to APPEND in a loop, from APP::GROW at app.lisp:8". The rule has the remedy. */
void advice_append(struct buffer *out, const struct profile *profile, const struct own_time *own,
                   const struct advice *advice);

/* Prints an empty line, a heading, and two lines for each piece; or nothing, if there is none. */
void advice_print(const struct profile *profile, const struct own_time *own,
                  const struct format_options *options, FILE *out);
