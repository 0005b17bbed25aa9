/* A comparison as text, as a page with differential flame graphs, and as JSON. */
#pragma once

#include "analysis/diff.h"
#include "report/format.h"
#include "util/buffer.h"

/* Unflagged rows under the minimums of OPTIONS, or with no amount of their own, are left out. */
void diff_write_text(const struct diff *diff, const struct format_options *options, FILE *out);
void diff_write_page(const struct diff *diff, const struct format_options *options, FILE *out);
void diff_write_json(const struct diff *diff, const struct format_options *options, FILE *out);

/* What the three share. */

bool diff_shows_row(const struct diff *diff, const struct diff_row *row,
                    const struct format_options *options);

/* "noise", "small", and "faster" or "slower"; "less" or "more" for what is not time. */
const char *diff_verdict_word(const struct diff *diff, enum verdict verdict);

enum diff_column {
    COLUMN_VERDICT,
    COLUMN_MEASURE, /* "self" or "total" */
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

extern const struct diff_cells diff_titles;

struct diff_cells diff_cells_of(const struct diff *diff, const struct change *change,
                                bool is_total);
struct diff_cells diff_row_cells(const struct diff *diff, const struct diff_row *row);

enum { DIFF_HEADING_LINES = 5 };

/* Appends one of the lines that say what was compared, the outcome and the thresholds. */
void diff_append_heading(struct buffer *out, const struct diff *diff, int line);
