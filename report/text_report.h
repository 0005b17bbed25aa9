/* What the reports for terminals share: the heading, the columns of numbers, names and colour. */
#pragma once

#include "analysis/call_tree.h"
#include "report/format.h"
#include "util/buffer.h"

struct text_report {
    const struct profile *profile;
    const struct format_options *options;
    struct call_tree *tree;
    FILE *out;
    int number_width;
    struct buffer scratch;
};

#define AUTO_TEXT_REPORT CLEANUP(text_report_deinit)

struct text_report text_report_of(const struct profile *profile,
                                  const struct format_options *options, FILE *out);
void text_report_deinit(struct text_report *report);

enum text_style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_RED, STYLE_GREEN, STYLE_YELLOW };

/* Prints in STYLE if COLOUR allows. Control characters become spaces, newlines too. */
__attribute__((format(printf, 4, 5))) void text_print(FILE *out, bool colour, enum text_style style,
                                                      const char *format, ...);

/* Appends a caption's text, and its place if another has the same text. NO_INDEX is "[root]". */
void text_report_append_caption(const struct text_report *report, struct buffer *out,
                                uint32_t caption);
void text_report_caption(struct text_report *report, uint32_t caption, enum text_style style);

/* What ran and how much was measured, then an empty line. */
void text_report_heading(struct text_report *report);

/* The line of titles for the rows below, whose last column is called NAMES. */
void text_report_titles(struct text_report *report, const char *names);
/* The numbers that start a row. */
void text_report_numbers(struct text_report *report, struct amount self, struct amount total);
/* Whether --min-percent or --min-count leaves such a row out. */
bool text_report_omits(const struct text_report *report, struct amount self, struct amount total);

/* The tables of a profile that counts calls have the names first. */
struct calls_row {
    uint32_t caption, other; /* `other` is its caller or callee */
    struct amount self, total;
};

/* OTHER is the title of the second column of names, or NULL if there is none. */
void text_report_calls(struct text_report *report, const char *other, const struct calls_row *rows,
                       size_t count);
