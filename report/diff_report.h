/* A comparison as text and as JSON. */
#pragma once

#include "analysis/diff.h"
#include "report/diff_sentence.h"
#include "report/format.h"

/* Unflagged rows under the minimums of OPTIONS, or with no amount of their own, are left out. */
void diff_write_text(const struct diff *diff, const struct format_options *options, FILE *out);
/* The same with flagged rows alone, and without the lines that explain the table. */
void diff_write_brief(const struct diff *diff, const struct format_options *options, FILE *out);
void diff_write_json(const struct diff *diff, const struct format_options *options, FILE *out);

/* What the page shares with them. */

enum diff_column {
    COLUMN_VERDICT,
    COLUMN_MEASURE, /* "own" or "total" */
    COLUMN_BEFORE,
    COLUMN_AFTER,
    COLUMN_CHANGE,
    COLUMN_NET,
    COLUMN_SHARE_BEFORE,
    COLUMN_SHARE_AFTER,
    COLUMN_POINTS,
    COLUMN_COUNT,
};

struct diff_cells {
    char text[COLUMN_COUNT][32];
};

struct diff_cells diff_row_cells(const struct diff *diff, const struct diff_row *row);

enum { DIFF_HEADING_LINES = 6 };

/* Appends one of the lines that say the outcome, what was compared and the thresholds. */
void diff_append_heading(struct buffer *out, const struct diff *diff, int line);
