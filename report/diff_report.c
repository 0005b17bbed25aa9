#include "report/diff_report.h"

#include "analysis/measure.h"
#include "report/text_report.h"
#include "util/json_text.h"
#include "util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

const struct diff_cells diff_titles = {
    {"Verdict", "Of", "Before", "After", "Change", "Net", "Before%", "After%", "Points"}};

bool diff_shows_row(const struct diff *diff, const struct diff_row *row,
                    const struct format_options *options)
{
    bool is_shown = row->flagged;
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct amount amount = row->shown->amounts[side];
        is_shown |= amount.weight && !amount_is_small(amount, diff->trees[side]->total, options);
    }
    return is_shown;
}

const char *diff_verdict_word(const struct diff *diff, enum verdict verdict)
{
    static const char *const words[][2] = {
        [VERDICT_NOISE] = {"noise", "noise"},
        [VERDICT_SMALL] = {"small", "small"},
        [VERDICT_LESS] = {"less", "faster"},
        [VERDICT_MORE] = {"more", "slower"},
    };
    return words[verdict][strcmp(event_noun(diff->profiles[BEFORE]), "time") == 0];
}

__attribute__((format(printf, 3, 4))) static void set_cell(struct diff_cells *cells, int column,
                                                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cells->text[column], sizeof cells->text[column], format, arguments);
    va_end(arguments);
}

static double without_minus_zero(double percent)
{
    return fabs(percent) < 0.05 ? 0 : percent;
}

static void set_percent(struct diff_cells *cells, int column, double percent)
{
    if (isinf(percent))
        set_cell(cells, column, "new");
    else
        set_cell(cells, column, "%+.1f%%", without_minus_zero(percent));
}

struct diff_cells diff_cells_of(const struct diff *diff, const struct change *change, bool is_total)
{
    struct diff_cells cells;
    set_cell(&cells, COLUMN_VERDICT, "%s", diff_verdict_word(diff, change->verdict));
    set_cell(&cells, COLUMN_MEASURE, "%s", is_total ? "total" : "self");
    enum weight_unit unit = measure_event(diff->profiles[BEFORE])->unit;
    double shares[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct amount amount = change->amounts[side];
        shares[side] = amount_percent(amount, diff->trees[side]->total);
        set_cell(&cells, COLUMN_BEFORE + side, "%s", event_quantity(unit, amount.weight).text);
        set_cell(&cells, COLUMN_SHARE_BEFORE + side, "%.1f%%", shares[side]);
    }
    set_percent(&cells, COLUMN_CHANGE, change_measured_percent(change));
    set_percent(&cells, COLUMN_NET, change->percent);
    set_cell(&cells, COLUMN_POINTS, "%+.1f", without_minus_zero(shares[AFTER] - shares[BEFORE]));
    return cells;
}

struct diff_cells diff_row_cells(const struct diff *diff, const struct diff_row *row)
{
    return diff_cells_of(diff, row->shown, row->shown == &row->total);
}

static void append_outcome(struct buffer *out, const struct diff *diff)
{
    struct diff_cells whole = diff_cells_of(diff, &diff->whole, true);
    buffer_printf(out, "In all: %s to %s, %s; net of drift %s (%s). ", whole.text[COLUMN_BEFORE],
                  whole.text[COLUMN_AFTER], whole.text[COLUMN_CHANGE], whole.text[COLUMN_NET],
                  whole.text[COLUMN_VERDICT]);
    size_t count = 0;
    vector_each (row, &diff->rows)
        count += row->flagged != NULL;
    if (count)
        buffer_printf(out, "%zu function%s changed.", count, count == 1 ? "" : "s");
    else
        buffer_append_text(out, "No function changed significantly.");
}

void diff_append_heading(struct buffer *out, const struct diff *diff, int line)
{
    if (line < SIDE_COUNT)
        buffer_printf(out, "%s %s, %s %s",
                      line == BEFORE ? "Before:" : "After: ", diff->names[line],
                      text_grouped(diff->trees[line]->total.count).text,
                      measure_count_name(diff->profiles[line]));
    else if (line == SIDE_COUNT)
        append_outcome(out, diff);
    else if (line == SIDE_COUNT + 1)
        buffer_printf(
            out,
            "Drift, the change common to most functions (up to %g%%), is %+.1f%%, give or "
            "take %.1f%%; Net leaves it out.",
            diff->limits.drift, 100 * (diff->drift - 1), 100 * diff->scatter);
    else
        buffer_printf(out,
                      "noise: within %d standard errors. small: under the threshold of %g%% of the "
                      "function or %g%% of the profile.",
                      DIFF_STANDARD_ERRORS, diff->limits.threshold, diff->limits.floor);
}

static void print_row(const struct diff_cells *cells, const char *name, enum text_style style,
                      bool colour, FILE *out)
{
    static const int widths[COLUMN_COUNT] = {-7, -5, 9, 9, 8, 8, 7, 7, 7};
    AUTO_BUFFER struct buffer line = {0};
    for (int column = 0; column < COLUMN_COUNT; column++)
        buffer_printf(&line, "%*s ", widths[column], cells->text[column]);
    text_print(out, colour, style, "%s %s", buffer_text(&line), name);
    fputc('\n', out);
}

void diff_write_text(const struct diff *diff, const struct format_options *options, FILE *out)
{
    for (int i = 0; i < DIFF_HEADING_LINES; i++) {
        AUTO_BUFFER struct buffer line = {0};
        diff_append_heading(&line, diff, i);
        text_print(out, false, STYLE_PLAIN, "%s", buffer_text(&line));
        fputc('\n', out);
    }
    fputc('\n', out);
    print_row(&diff_titles, "Function", STYLE_BOLD, options->colour, out);
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        if (!diff_shows_row(diff, row, options))
            continue;
        struct diff_cells cells = diff_row_cells(diff, row);
        enum text_style style = !row->flagged                           ? STYLE_PLAIN
                                : row->flagged->verdict == VERDICT_MORE ? STYLE_RED
                                                                        : STYLE_GREEN;
        print_row(&cells, row->name, style, options->colour, out);
    }
}

static void write_change(const struct diff *diff, const struct change *change, FILE *out)
{
    fprintf(out, "{\"before\": %" PRIu64 ", \"after\": %" PRIu64 ", \"verdict\": \"%s\", \"net\": ",
            change->amounts[BEFORE].weight, change->amounts[AFTER].weight,
            diff_verdict_word(diff, change->verdict));
    if (isinf(change->percent))
        fputs("null}", out);
    else
        fprintf(out, "%.2f}", change->percent);
}

void diff_write_json(const struct diff *diff, const struct format_options *options, FILE *out)
{
    fprintf(out,
            "{\"format\": \"lisp-perf-diff\", \"version\": 1, \"unit\": \"%s\", \"threshold\": %g, "
            "\"floor\": %g, \"drift\": %.2f,\n\"whole\": ",
            measure_weight_name(diff->profiles[BEFORE]), diff->limits.threshold, diff->limits.floor,
            100 * (diff->drift - 1));
    write_change(diff, &diff->whole, out);
    fputs(",\n\"functions\": [", out);
    const char *separator = "";
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        if (!diff_shows_row(diff, row, options))
            continue;
        fprintf(out, "%s\n{\"name\": ", separator);
        separator = ",";
        json_write_text(row->name, out);
        fprintf(out, ", \"flagged\": %s, \"self\": ", row->flagged ? "true" : "false");
        write_change(diff, &row->self, out);
        fputs(", \"total\": ", out);
        write_change(diff, &row->total, out);
        fputc('}', out);
    }
    fputs("]}\n", out);
}
