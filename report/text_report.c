#include "report/text_report.h"

#include "analysis/caption.h"
#include "analysis/measure.h"
#include "util/clock.h"
#include "util/text.h"

#include <inttypes.h>

enum { MAX_COMMAND_LENGTH = 200, MAX_NAME_COLUMN = 60, HOT_PERCENT = 20, WARM_PERCENT = 5 };

struct text_report text_report_of(const struct profile *profile,
                                  const struct format_options *options, FILE *out)
{
    struct call_tree *tree = call_tree_create(profile, options);
    int digits = snprintf(NULL, 0, "%" PRIu64, amount_shown(tree->total, options));
    return (struct text_report){profile, options, tree, out, MAX(digits, (int)strlen("Total"))};
}

void text_report_deinit(struct text_report *report)
{
    call_tree_destroy_indirect(&report->tree);
    buffer_deinit(&report->scratch);
}

void text_print(FILE *out, bool colour, enum text_style style, const char *format, ...)
{
    static const int codes[] = {[STYLE_BOLD] = 1,
                                [STYLE_FAINT] = 2,
                                [STYLE_RED] = 31,
                                [STYLE_GREEN] = 32,
                                [STYLE_YELLOW] = 33};
    AUTO_FREE char *text = FORMATTED(format);
    AUTO_BUFFER struct buffer printable = {0};
    text_append_printable(&printable, text);
    if (colour && style != STYLE_PLAIN)
        fprintf(out, "\033[%dm%s\033[0m", codes[style], buffer_text(&printable));
    else
        fputs(buffer_text(&printable), out);
}

void text_report_append_caption(const struct text_report *report, struct buffer *out,
                                uint32_t caption)
{
    if (caption == NO_INDEX) {
        buffer_append_text(out, "[root]");
        return;
    }
    const struct call_caption *named = &report->tree->captions.items[caption];
    buffer_append_text(out, named->text);
    if (!named->has_namesake)
        return;
    AUTO_BUFFER struct buffer place = {0};
    caption_append_place(&place, &report->profile->functions.items[named->function]);
    if (place.size)
        buffer_printf(out, CAPTION_AT "%s", buffer_text(&place));
}

/* Returns the text of LABEL, which lasts until the next call. */
static const char *caption_text(struct text_report *report, uint32_t caption)
{
    buffer_consume(&report->scratch, report->scratch.size);
    text_report_append_caption(report, &report->scratch, caption);
    return buffer_text(&report->scratch);
}

void text_report_caption(struct text_report *report, uint32_t caption, enum text_style style)
{
    text_print(report->out, report->options->colour, style, "%s", caption_text(report, caption));
}

void text_report_heading(struct text_report *report)
{
    const struct profile *profile = report->profile;
    AUTO_BUFFER struct buffer what = {0};
    text_append_shortened(&what, profile->command, MAX_COMMAND_LENGTH);
    if (*profile->implementation)
        buffer_printf(&what, what.size ? " (%s)" : "%s", profile->implementation);
    if (what.size) {
        text_print(report->out, false, STYLE_PLAIN, "%s", buffer_text(&what));
        fputc('\n', report->out);
    }

    const struct profile_event *event = measure_event(profile);
    struct amount total = report->tree->total;
    fprintf(report->out, "%" PRIu64 " %s", total.count, measure_count_name(profile));
    if (event->unit != UNIT_EVENTS || total.weight != total.count)
        fprintf(report->out, ", %s", event_quantity(event->unit, total.weight).text);
    if (event_scale(profile) > 1)
        fprintf(report->out, " (the input's counts x %" PRIu64 ")", event_scale(profile));
    else if (!profile->counts_calls && strcmp(event->name, EVENT_UNNAMED) != 0)
        text_print(report->out, false, STYLE_PLAIN, " of %s", event->name);
    fputs("\n\n", report->out);
}

void text_report_titles(struct text_report *report, const char *names)
{
    int width = report->number_width;
    bool colour = report->options->colour;
    if (report->profile->counts_calls)
        text_print(report->out, colour, STYLE_BOLD, "%*s %7s %7s  %s", width, "Calls",
                   measure_event(report->profile)->unit == UNIT_BYTES ? "%bytes" : "%time",
                   "%total", names);
    else
        text_print(report->out, colour, STYLE_BOLD, "%7s %*s  %7s %*s  %s", "Self%", width, "Self",
                   "Total%", width, "Total", names);
    fputc('\n', report->out);
}

static void print_percent(struct text_report *report, struct amount part)
{
    double percent = amount_percent(part, report->tree->total);
    enum text_style style = percent >= HOT_PERCENT    ? STYLE_RED
                            : percent >= WARM_PERCENT ? STYLE_YELLOW
                                                      : STYLE_PLAIN;
    text_print(report->out, report->options->colour, style, "%6.1f%%", percent);
}

static void print_amount(struct text_report *report, struct amount part)
{
    print_percent(report, part);
    fprintf(report->out, " %*" PRIu64 "  ", report->number_width,
            amount_shown(part, report->options));
}

void text_report_numbers(struct text_report *report, struct amount self, struct amount total)
{
    if (!report->profile->counts_calls) {
        print_amount(report, self);
        print_amount(report, total);
        return;
    }
    fprintf(report->out, "%*" PRIu64 " ", report->number_width, self.count);
    print_percent(report, self);
    fputc(' ', report->out);
    print_percent(report, total);
    fputs("  ", report->out);
}

bool text_report_omits(const struct text_report *report, struct amount self, struct amount total)
{
    /* A total of calls would count those that the callees got. */
    if (report->profile->counts_calls)
        total.count = self.count;
    return amount_is_small(total, report->tree->total, report->options);
}

static int widened(struct text_report *report, int width, uint32_t caption)
{
    int needed = (int)text_length(caption_text(report, caption));
    return needed <= MAX_NAME_COLUMN ? MAX(width, needed) : width;
}

static void print_padded(struct text_report *report, const char *text, int width,
                         enum text_style style)
{
    int padding = width - (int)text_length(text);
    text_print(report->out, report->options->colour, style, "%s", text);
    fprintf(report->out, "%*s  ", MAX(padding, 0), "");
}

static void print_call_numbers(struct text_report *report, const struct calls_row *row,
                               bool shows_cost_per_call)
{
    bool is_time = measure_event(report->profile)->unit == UNIT_NANOSECONDS;
    double cost = (double)row->self.weight / (is_time ? (double)SECOND : 1);
    fprintf(report->out, "%12" PRIu64 " ", row->self.count);
    print_percent(report, row->self);
    if (shows_cost_per_call)
        fprintf(report->out, " %13.*f", is_time ? 9 : 1,
                row->self.count ? cost / (double)row->self.count : 0);
    fprintf(report->out, " %13.*f ", is_time ? 6 : 0, cost);
    print_percent(report, row->total);
    fputc('\n', report->out);
}

void text_report_calls(struct text_report *report, const char *other, const struct calls_row *rows,
                       size_t count)
{
    int width = strlen("Function"), other_width = other ? (int)strlen(other) : 0;
    for (size_t i = 0; i < count; i++) {
        width = widened(report, width, rows[i].caption);
        other_width = other ? widened(report, other_width, rows[i].other) : 0;
    }
    bool is_time = measure_event(report->profile)->unit == UNIT_NANOSECONDS;
    bool colour = report->options->colour;
    print_padded(report, "Function", width, STYLE_BOLD);
    if (other)
        print_padded(report, other, other_width, STYLE_BOLD);
    text_print(report->out, colour, STYLE_BOLD, "%12s %7s", "Calls", is_time ? "%time" : "%bytes");
    if (!other)
        text_print(report->out, colour, STYLE_BOLD, " %13s", is_time ? "Sec/Call" : "Bytes/Call");
    text_print(report->out, colour, STYLE_BOLD, " %13s %7s", is_time ? "Seconds" : "Bytes",
               "%total");
    fputc('\n', report->out);

    for (size_t i = 0; i < count; i++) {
        if (text_report_omits(report, rows[i].self, rows[i].total))
            continue;
        print_padded(report, caption_text(report, rows[i].caption), width, STYLE_PLAIN);
        if (other)
            print_padded(report, caption_text(report, rows[i].other), other_width, STYLE_PLAIN);
        print_call_numbers(report, &rows[i], !other);
    }
}
