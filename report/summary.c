#include "report/summary.h"

#include "analysis/category.h"
#include "analysis/interpreted.h"
#include "analysis/measure.h"
#include "report/text_report.h"
#include "util/text.h"

enum { TOP_COUNT = 10, MAX_NAME_LENGTH = 160 };

static void print_line(struct text_report *report, enum text_style style, const struct buffer *text)
{
    text_print(report->out, report->options->colour, style, "%s", buffer_text(text));
    fputc('\n', report->out);
}

static void print_name(struct text_report *report, uint32_t caption)
{
    AUTO_BUFFER struct buffer name = {0};
    text_report_append_caption(report, &name, caption);
    AUTO_BUFFER struct buffer shortened = {0};
    text_append_shortened(&shortened, buffer_text(&name), MAX_NAME_LENGTH);
    print_line(report, STYLE_PLAIN, &shortened);
}

static uint32_t append_verdict(struct buffer *out, const struct profile *profile,
                               const struct call_tree *tree)
{
    if (!tree->captions.count) {
        buffer_printf(out, "The profile has no %s.", measure_count_name(profile));
        return NO_INDEX;
    }
    struct amount amount;
    uint32_t function = interpreted_hottest(profile, &amount);
    if (function == NO_INDEX) {
        AUTO_FREE uint32_t *by_self = call_tree_rank(tree, RANK_BY_SELF);
        const struct call_caption *caption = &tree->captions.items[by_self[0]];
        function = caption->function;
        amount = caption->self;
    }
    double percent = amount_percent(amount, tree->total);
    buffer_printf(out, "You are spending %.*f%% of your %s in ", percent < 1, percent,
                  event_noun(profile));
    text_append_shortened(out, profile->functions.items[function].name, MAX_NAME_LENGTH);
    return function;
}

uint32_t summary_append_verdict(struct buffer *out, const struct profile *profile)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(profile, &(struct format_options){0});
    return append_verdict(out, profile, tree);
}

static bool has_own_share(const struct text_report *report, const struct call_caption *caption)
{
    (void)report;
    return !amount_is_zero(caption->self);
}

static bool is_users(const struct text_report *report, const struct call_caption *caption)
{
    return function_is_users(&report->profile->functions.items[caption->function]);
}

/* Prints the first captions in ORDER that are WANTED (any, for NULL). Returns whether there were
 * any.
 */
static bool print_top(struct text_report *report, const char *title, const uint32_t *order,
                      bool (*wanted)(const struct text_report *, const struct call_caption *))
{
    size_t printed = 0;
    for (size_t i = 0; i < report->tree->captions.count && printed < TOP_COUNT; i++) {
        const struct call_caption *caption = &report->tree->captions.items[order[i]];
        if ((wanted && !wanted(report, caption)) ||
            text_report_omits(report, caption->self, caption->total))
            continue;
        if (!printed++) {
            fputc('\n', report->out);
            text_report_titles(report, title);
        }
        text_report_numbers(report, caption->self, caption->total);
        print_name(report, order[i]);
    }
    return printed > 0;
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
    fprintf(report->out, "\n%s %s", text_grouped(total.count).text, measure_count_name(profile));
    enum weight_unit unit = measure_event(profile)->unit;
    if (unit != UNIT_EVENTS)
        fprintf(report->out, ", %s", event_quantity(unit, total.weight).text);
    struct amount totals[FUNCTION_KINDS];
    category_totals(profile, totals);
    for (size_t i = 0; i < COUNT_OF(order) && !profile->counts_calls; i++)
        if (order[i] != FUNCTION_UNKNOWN || !amount_is_zero(totals[order[i]]))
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
    const struct {
        uint64_t count;
        const char *what;
    } flaws[] = {
        {samples_in(report->tree, NAME_UNKNOWN, RANK_BY_SELF), "Samples in unknown code"},
        {samples_in(report->tree, NAME_TRUNCATED, RANK_BY_TOTAL), "Samples with a truncated stack"},
        {event->lost, "Samples lost (a lower -F loses fewer)"},
        {event->throttled, "Times that the kernel throttled sampling (a lower -F avoids it)"},
    };
    for (size_t i = 0; i < COUNT_OF(flaws); i++)
        if (flaws[i].count)
            fprintf(report->out, "%s: %s\n", flaws[i].what, text_grouped(flaws[i].count).text);
    if (profile->system_time)
        fprintf(report->out, "System time, which was not sampled and is not in these shares: %s\n",
                event_quantity(UNIT_NANOSECONDS, profile->system_time).text);
}

void summary_append_advice(struct buffer *out, const struct profile *profile,
                           const struct advice *advice)
{
    struct amount total = profile_total(profile);
    buffer_printf(out, "%.0f%% goes to %s", amount_percent(advice->amount, total),
                  advice->rule->cost);
    for (size_t i = 0; i < advice->culprit_count; i++) {
        const struct culprit *culprit = &advice->culprits[i];
        buffer_append_text(out, i ? ", " : ", from ");
        text_append_shortened(out, profile->functions.items[culprit->function].name,
                              MAX_NAME_LENGTH);
        buffer_printf(out, " (%.0f%%)", amount_percent(culprit->amount, total));
    }
}

static void print_advice(struct text_report *report)
{
    AUTO_VECTOR advice_vector found = advice_find(report->profile);
    if (found.count)
        fputs("\nAdvice:\n", report->out);
    vector_each (advice, &found) {
        AUTO_BUFFER struct buffer finding = {0};
        summary_append_advice(&finding, report->profile, advice);
        fputs("  ", report->out);
        print_line(report, STYLE_BOLD, &finding);
        fprintf(report->out, "    %s\n", advice->rule->remedy);
    }
}

static void print_tops(struct text_report *report)
{
    AUTO_FREE uint32_t *by_self = call_tree_rank(report->tree, RANK_BY_SELF);
    AUTO_FREE uint32_t *by_total = call_tree_rank(report->tree, RANK_BY_TOTAL);
    print_top(report, "Top by self", by_self, has_own_share);
    /* The Lisp's own start-up frames are in every stack, and would fill the list. */
    if (report->tree->depth > 1 &&
        !print_top(report, "Top by total, outside the Lisp system", by_total, is_users))
        print_top(report, "Top by total", by_total, NULL);
}

void summary_write(const struct profile *profile, const struct format_options *options, FILE *out)
{
    struct format_options by_function = *options;
    by_function.foreign_address = false;
    AUTO_TEXT_REPORT struct text_report report = text_report_of(profile, &by_function, out);
    AUTO_BUFFER struct buffer verdict = {0};
    bool has_samples = append_verdict(&verdict, profile, report.tree) != NO_INDEX;
    print_line(&report, STYLE_BOLD, &verdict);
    if (has_samples) {
        print_tops(&report);
        print_split(&report);
    }
    print_flaws(&report);
    print_advice(&report);
}
