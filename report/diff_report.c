#include "report/diff_report.h"

#include "analysis/diff_gate.h"
#include "analysis/measure.h"
#include "report/text_report.h"
#include "util/json_text.h"
#include "util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

static const struct diff_cells titles = {
    {"Verdict", "Of", "Before", "After", "Change", "Net", "Before%", "After%", "Points"}};

static bool is_large(const struct diff *diff, const struct change *change,
                     const struct format_options *options)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct amount amount = change->amounts[side];
        if (amount.weight && !amount_is_small(amount, diff->whole.amounts[side], options))
            return true;
    }
    return false;
}

static bool shows_row(const struct diff *diff, const struct diff_row *row,
                      const struct format_options *options)
{
    return row->flagged || is_large(diff, row->shown, options);
}

static const char *verdict_word(const struct diff *diff, enum verdict verdict)
{
    static const char *const words[][2] = {
        [VERDICT_NOISE] = {"noise", "noise"},
        [VERDICT_SMALL] = {"small", "small"},
        [VERDICT_LESS] = {"less", "faster"},
        [VERDICT_MORE] = {"more", "slower"},
    };
    return words[verdict][diff_is_of_time(diff)];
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

static struct diff_cells cells_of(const struct diff *diff, const struct change *change,
                                  bool is_total)
{
    struct diff_cells cells;
    set_cell(&cells, COLUMN_VERDICT, "%s", verdict_word(diff, change->verdict));
    set_cell(&cells, COLUMN_MEASURE, "%s", is_total ? "total" : "own");
    double shares[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct amount amount = change->amounts[side];
        shares[side] = amount_percent(amount, diff->whole.amounts[side]);
        set_cell(&cells, COLUMN_BEFORE + side, "%s", diff_quantity(diff, amount).text);
        set_cell(&cells, COLUMN_SHARE_BEFORE + side, "%.1f%%", shares[side]);
    }
    set_percent(&cells, COLUMN_CHANGE, change_measured_percent(change));
    set_percent(&cells, COLUMN_NET, change->percent);
    set_cell(&cells, COLUMN_POINTS, "%+.1f", without_minus_zero(shares[AFTER] - shares[BEFORE]));
    return cells;
}

struct diff_cells diff_row_cells(const struct diff *diff, const struct diff_row *row)
{
    return cells_of(diff, row->shown, row->shown != &row->own);
}

enum heading_line { LINE_SENTENCE, LINE_BEFORE, LINE_AFTER, LINE_WHOLE, LINE_NET, LINE_VERDICTS };

static void append_side(struct buffer *out, const struct diff *diff, int side)
{
    buffer_printf(out, "%s %s, %s %s", side == BEFORE ? "Before:" : "After: ", diff->names[side],
                  text_grouped(diff->whole.amounts[side].count).text,
                  measure_count_name(diff->inputs[side]));
    if (diff->runs > 1)
        buffer_printf(out, " in %" PRIu32 " runs", diff->runs);
}

static void append_whole(struct buffer *out, const struct diff *diff)
{
    struct diff_cells whole = cells_of(diff, &diff->whole, true);
    buffer_printf(out, "In all: %s to %s", whole.text[COLUMN_BEFORE], whole.text[COLUMN_AFTER]);
    if (diff->runs > 1 && isinf(diff->whole.high))
        buffer_append_text(out, " a run.");
    else if (diff->runs > 1)
        buffer_printf(out, " a run; typically %s, between %+.1f%% and %+.1f%%.",
                      whole.text[COLUMN_NET], diff->whole.low, diff->whole.high);
    else if (diff->drift != 1)
        buffer_printf(out, ", %s; net of drift %s.", whole.text[COLUMN_CHANGE],
                      whole.text[COLUMN_NET]);
    else
        buffer_printf(out, ", %s.", whole.text[COLUMN_CHANGE]);
}

void diff_append_heading(struct buffer *out, const struct diff *diff, int line)
{
    if (line == LINE_SENTENCE)
        diff_append_sentence(out, diff, false);
    else if (line == LINE_BEFORE || line == LINE_AFTER)
        append_side(out, diff, line - LINE_BEFORE);
    else if (line == LINE_WHOLE)
        append_whole(out, diff);
    else if (line == LINE_NET && measure_is_census(diff->inputs[BEFORE]))
        buffer_append_text(out,
                           "Garbage is left out. A census is exact, so Net is the same as Change.");
    else if (measure_is_census(diff->inputs[BEFORE]))
        buffer_printf(out, "small: under the threshold of %g%% of the root or %g%% of the heap.",
                      diff->limits.threshold, diff->limits.floor);
    else if (line == LINE_NET && diff->runs > 1)
        buffer_append_text(out,
                           "Before and After are means. Net is the change in a typical pair of "
                           "runs.");
    else if (line == LINE_NET && diff->drift == 1 && diff->scatter == 0)
        buffer_append_text(
            out, "No drift of the machine's speed is known, so Net is the same as Change.");
    else if (line == LINE_NET)
        buffer_printf(
            out,
            "Drift, the change common to most functions (up to %g%%), is %+.1f%%, give or "
            "take %.1f%%; Net leaves it out.",
            diff->limits.drift, 100 * (diff->drift - 1), 100 * diff->scatter);
    else
        buffer_printf(
            out,
            "noise: within %s. small: under the threshold of %g%% of the function or %g%% "
            "of the profile.",
            diff->runs > 1 ? "the spread of the runs" : "three standard errors",
            diff->limits.threshold, diff->limits.floor);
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

static void print_heading(const struct diff *diff, const struct format_options *options, int last,
                          FILE *out)
{
    for (int i = 0; i <= last; i++) {
        AUTO_BUFFER struct buffer line = {0};
        if (i == LINE_SENTENCE)
            diff_append_sentence(&line, diff, options->short_names);
        else
            diff_append_heading(&line, diff, i);
        text_print(out, options->colour, i == LINE_SENTENCE ? STYLE_BOLD : STYLE_PLAIN, "%s",
                   buffer_text(&line));
        fputs(i == LINE_SENTENCE ? "\n\n" : "\n", out);
    }
}

/* Returns how many rows it left out for IS_BRIEF. */
static size_t print_table(const struct diff *diff, const struct format_options *options,
                          bool is_brief, FILE *out)
{
    size_t printed = 0, left_out = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        if (!shows_row(diff, row, options))
            continue;
        if (is_brief && !row->flagged) {
            left_out++;
            continue;
        }
        if (!printed++) {
            fputc('\n', out);
            print_row(&titles, measure_is_census(diff->inputs[BEFORE]) ? "Root" : "Function",
                      STYLE_BOLD, options->colour, out);
        }
        struct diff_cells cells = diff_row_cells(diff, row);
        enum text_style style = !row->flagged                           ? STYLE_PLAIN
                                : row->flagged->verdict == VERDICT_MORE ? STYLE_RED
                                                                        : STYLE_GREEN;
        print_row(&cells, options->short_names ? row->short_name : row->name, style,
                  options->colour, out);
    }
    return left_out;
}

void diff_write_text(const struct diff *diff, const struct format_options *options, FILE *out)
{
    print_heading(diff, options, LINE_VERDICTS, out);
    print_table(diff, options, false, out);
}

void diff_write_brief(const struct diff *diff, const struct format_options *options, FILE *out)
{
    print_heading(diff, options, LINE_WHOLE, out);
    size_t left_out = print_table(diff, options, true, out);
    if (!left_out)
        return;
    fputc('\n', out);
    text_print(out, options->colour, STYLE_FAINT, "--all shows %s unflagged %s%s too.",
               text_grouped(left_out).text, diff_row_noun(diff), left_out == 1 ? "" : "s");
    fputc('\n', out);
}

static void write_percent(const char *key, double percent, FILE *out)
{
    if (isinf(percent))
        fprintf(out, ", \"%s\": null", key);
    else
        fprintf(out, ", \"%s\": %.2f", key, percent);
}

static void write_change(const struct diff *diff, const char *key, const struct change *change,
                         FILE *out)
{
    fprintf(out, ", \"%s\": {\"before\": %" PRIu64 ", \"after\": %" PRIu64 ", \"verdict\": \"%s\"",
            key, diff_mean(diff, change->amounts[BEFORE]), diff_mean(diff, change->amounts[AFTER]),
            verdict_word(diff, change->verdict));
    write_percent("net", change->percent, out);
    write_percent("low", change->low, out);
    write_percent("high", change->high, out);
    fputc('}', out);
}

static void write_outcome(const struct diff *diff, const struct format_options *options, FILE *out)
{
    static const char *const outcomes[] = {
        [OUTCOME_PASSED] = "passed", [OUTCOME_UNSURE] = "unsure", [OUTCOME_FAILED] = "failed"};
    AUTO_BUFFER struct buffer sentence = {0};
    diff_append_sentence(&sentence, diff, options->short_names);
    fprintf(out, "\"runs\": %" PRIu32 ", \"outcome\": \"%s\", \"sentence\": ", diff->runs,
            outcomes[gate_of(diff).outcome]);
    json_write_text(buffer_text(&sentence), out);
}

void diff_write_json(const struct diff *diff, const struct format_options *options, FILE *out)
{
    fprintf(out,
            "{\"format\": \"lisp-perf-diff\", \"version\": 1, \"unit\": \"%s\", \"threshold\": %g, "
            "\"floor\": %g, \"drift\": %.2f,\n",
            measure_weight_name(diff->inputs[BEFORE]), diff->limits.threshold, diff->limits.floor,
            100 * (diff->drift - 1));
    write_outcome(diff, options, out);
    write_change(diff, "whole", &diff->whole, out);
    fputs(",\n\"functions\": [", out);
    const char *separator = "";
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        if (!shows_row(diff, row, options) && !is_large(diff, &row->self, options))
            continue;
        fprintf(out, "%s\n{\"name\": ", separator);
        separator = ",";
        json_write_text(options->short_names ? row->short_name : row->name, out);
        fprintf(out, ", \"flagged\": %s", row->flagged ? "true" : "false");
        write_change(diff, "own", &row->own, out);
        write_change(diff, "self", &row->self, out);
        /* A generic function or a top-level form may have no frame of its name. */
        bool has_frame = row->total.amounts[BEFORE].weight || row->total.amounts[AFTER].weight;
        bool is_of_unit = row->flagged == &row->own_total || !has_frame;
        write_change(diff, "total", is_of_unit ? &row->own_total : &row->total, out);
        fputc('}', out);
    }
    fputs("]}\n", out);
}
