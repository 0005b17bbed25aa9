#include "report/summary.h"

#include "analysis/category.h"
#include "analysis/measure.h"
#include "report/advice_text.h"
#include "report/census_summary.h"
#include "report/collections.h"
#include "report/text_report.h"
#include "report/types.h"
#include "report/verdict.h"
#include "report/waits_text.h"
#include "util/text.h"

/* With three pieces of advice, that fills a screen of 24 lines. */
enum { MAX_ROWS = 7, MAX_METHODS = 3, MAX_NAME_LENGTH = 160 };

/* With fewer, a share of a half is known to no better than 20 points. */
enum { FEW_SAMPLES = 25 };

static void print_line(struct text_report *report, enum text_style style, const struct buffer *text)
{
    text_print(report->out, report->options->colour, style, "%s", buffer_text(text));
    fputc('\n', report->out);
}

static void print_lines(struct text_report *report, const struct string_set *lines)
{
    vector_each (line, &lines->strings) {
        text_print(report->out, report->options->colour, STYLE_PLAIN, "%s", *line);
        fputc('\n', report->out);
    }
}

static void print_methods(struct text_report *report, const struct own_time *own,
                          const struct unit *unit, size_t *rows)
{
    for (size_t i = 0; unit->methods.count > 1 && i < MIN(unit->methods.count, MAX_METHODS); i++) {
        const struct share *method = &unit->methods.items[i];
        double percent = amount_percent(method->amount, own->total);
        if (percent < 1 || *rows == MAX_ROWS)
            return;
        ++*rows;
        AUTO_BUFFER struct buffer row = {0};
        buffer_printf(&row, "%9.0f%% ", percent);
        text_append_shortened(&row, method->name, MAX_NAME_LENGTH);
        verdict_append_place(&row, report->profile, method->function, method->line);
        print_line(report, STYLE_PLAIN, &row);
    }
}

static void print_units(struct text_report *report, const struct own_time *own)
{
    static const char *const titles[OWNERS] = {
        [OWNER_USER] = "Your functions, with what they call in libraries and the system:",
        [OWNER_LIBRARY] = "Hardly any of it is in your code (--own PACKAGE names yours):",
        [OWNER_SYSTEM] = "Hardly any of it is in your code or in libraries:",
    };
    fprintf(report->out, "\n%s\n", titles[own->level]);
    size_t rows = 0;
    for (size_t i = 0; i < own->units.count && rows < MAX_ROWS; i++) {
        const struct unit *unit = &own->units.items[i];
        double percent = amount_percent(unit->amount, own->total);
        bool is_small = percent < 0.5 || amount_is_small(unit->amount, own->total, report->options);
        if (i != own->verdict && (!own_time_leads(own, unit) || is_small))
            continue;
        rows++;
        AUTO_BUFFER struct buffer row = {0};
        buffer_printf(&row, "%4.*f%% ", percent < 1, percent);
        verdict_append_name(&row, report->profile, own, unit);
        verdict_append_evidence(&row, report->profile, own, unit);
        print_line(report, STYLE_PLAIN, &row);
        print_methods(report, own, unit, &rows);
    }
}

static void print_list(struct text_report *report, const struct own_time *own, const char *title,
                       void (*append)(struct buffer *, const struct own_time *))
{
    AUTO_BUFFER struct buffer list = {0};
    append(&list, own);
    if (!list.size)
        return;
    fprintf(report->out, "%s: ", title);
    print_line(report, STYLE_PLAIN, &list);
}

static void print_split(struct text_report *report)
{
    static const char *const names[FUNCTION_KINDS] = {
        [FUNCTION_LISP] = "Lisp",     [FUNCTION_FOREIGN] = "foreign", [FUNCTION_GC] = "GC",
        [FUNCTION_KERNEL] = "kernel", [FUNCTION_UNKNOWN] = "unknown",
    };
    static const enum function_kind order[] = {FUNCTION_LISP, FUNCTION_GC, FUNCTION_FOREIGN,
                                               FUNCTION_KERNEL, FUNCTION_UNKNOWN};
    const struct profile *profile = report->profile;
    struct amount total = report->tree->total;
    const char *plural = measure_count_name(profile);
    fprintf(report->out, "%s %.*s", text_grouped(total.count).text,
            (int)strlen(plural) - (total.count == 1), plural);
    enum weight_unit unit = measure_event(profile)->unit;
    if (unit != UNIT_EVENTS)
        fprintf(report->out, ", %s", event_quantity(unit, total.weight).text);
    double cores = measure_busy_cores(profile);
    if (cores > 0)
        fprintf(report->out, ", %.*f cores busy", cores < 0.1 ? 2 : 1, cores);
    struct amount totals[FUNCTION_KINDS];
    category_totals(profile, totals);
    for (size_t i = 0; i < COUNT_OF(order) && !profile->counts_calls; i++)
        if (order[i] != FUNCTION_UNKNOWN || amount_percent(totals[order[i]], total) >= 0.05)
            fprintf(report->out, "%s%s %.1f%%", i ? ", " : ": ", names[order[i]],
                    amount_percent(totals[order[i]], total));
    fputc('\n', report->out);
}

static uint64_t samples_in(const struct call_tree *tree, const char *name, enum ranking ranking)
{
    struct amount sum = {0};
    vector_each (caption, &tree->captions)
        if (strcmp(caption->text, name) == 0)
            amount_add(&sum, ranking == RANK_BY_SELF ? caption->self : caption->total);
    return sum.count;
}

static void print_flaws(struct text_report *report)
{
    const struct profile *profile = report->profile;
    const struct profile_event *event = measure_event(profile);
    uint64_t total = report->tree->total.count;
    uint64_t truncated = samples_in(report->tree, NAME_TRUNCATED, RANK_BY_TOTAL);
    const struct {
        uint64_t count;
        const char *what;
    } flaws[] = {
        {samples_in(report->tree, NAME_UNKNOWN, RANK_BY_SELF), "Samples in unknown code"},
        {count_is_notable(truncated, total) ? truncated : 0, "Samples with a truncated stack"},
        {count_is_notable(event->lost, total) ? event->lost : 0,
         "Samples lost (a lower -F loses fewer)"},
        {event->throttled, "Times that the kernel throttled sampling (a lower -F avoids it)"},
    };
    for (size_t i = 0; i < COUNT_OF(flaws); i++)
        if (flaws[i].count)
            fprintf(report->out, "%s: %s\n", flaws[i].what, text_grouped(flaws[i].count).text);
    if (profile->frequency && total && total < FEW_SAMPLES)
        fputs("There are too few samples to go by; give the program more work, or raise -F\n",
              report->out);
    if (profile->system_time)
        fprintf(report->out, "System time, which was not sampled and is not in these shares: %s\n",
                event_quantity(UNIT_NANOSECONDS, profile->system_time).text);
}

void summary_write(const struct profile *profile, const struct format_options *options, FILE *out)
{
    if (measure_is_census(profile)) {
        census_summary_write(profile, options, out);
        return;
    }
    struct format_options by_function = *options;
    by_function.foreign_address = false;
    AUTO_TEXT_REPORT struct text_report report = text_report_of(profile, &by_function, out);
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    AUTO_BUFFER struct buffer verdict = {0}, detail = {0};
    verdict_append(&verdict, profile, own);
    print_line(&report, STYLE_BOLD, &verdict);
    AUTO_WAITS_TEXT struct waits_text waits = waits_text_of(profile, own);
    print_lines(&report, &waits.answer);
    verdict_append_detail(&detail, profile, own);
    if (detail.size && !waits.answer.strings.count)
        print_line(&report, STYLE_PLAIN, &detail);
    if (own->verdict != NO_INDEX) {
        print_units(&report, own);
        fputc('\n', out);
        print_list(&report, own, "Not under those", verdict_append_others);
        print_list(&report, own, "By library", verdict_append_libraries);
        print_lines(&report, &waits.details);
        types_print(profile, out);
        print_split(&report);
    }
    collections_print(profile, out);
    print_flaws(&report);
    fputs(waits.spans.strings.count ? "\n" : "", out);
    print_lines(&report, &waits.spans);
    advice_print(profile, own, options, out);
}
