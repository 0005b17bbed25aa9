/* What a comparison comes to, in a sentence or two. */
#pragma once

#include "analysis/diff.h"
#include "analysis/measure.h"
#include "util/buffer.h"

/* The text is not escaped. */
void diff_append_sentence(struct buffer *out, const struct diff *diff, bool short_names);

/* The weight of AMOUNT in one run, as a number and for people. */
uint64_t diff_mean(const struct diff *diff, struct amount amount);
struct quantity diff_quantity(const struct diff *diff, struct amount amount);

/* "function", or "root". */
const char *diff_row_noun(const struct diff *diff);
