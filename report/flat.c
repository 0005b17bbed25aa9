/* The format `flat`: one row for each function. */
#include "report/text_report.h"

static void write_calls(struct text_report *report, const uint32_t *order)
{
    size_t count = report->tree->captions.count;
    AUTO_FREE struct calls_row *rows = allocate(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        const struct call_caption *caption = &report->tree->captions.items[order[i]];
        rows[i] = (struct calls_row){order[i], NO_INDEX, caption->self, caption->total};
    }
    text_report_calls(report, NULL, rows, count);
}

static void write_samples(struct text_report *report, const uint32_t *order)
{
    text_report_titles(report, "Function");
    for (size_t i = 0; i < report->tree->captions.count; i++) {
        const struct call_caption *caption = &report->tree->captions.items[order[i]];
        if (text_report_omits(report, caption->self, caption->total))
            continue;
        text_report_numbers(report, caption->self, caption->total);
        text_report_caption(report, order[i], STYLE_PLAIN);
        fputc('\n', report->out);
    }
}

static struct error *write_flat(const struct profile *profile, const struct format_options *options,
                                FILE *out)
{
    AUTO_TEXT_REPORT struct text_report report = text_report_of(profile, options, out);
    AUTO_FREE uint32_t *order = call_tree_rank(report.tree, RANK_BY_SELF);
    text_report_heading(&report);
    (profile->counts_calls ? write_calls : write_samples)(&report, order);
    return NULL;
}

const struct format format_flat = {
    .name = "flat",
    .endings = {".txt"},
    .summary = "each function's own and total share",
    .audience = AUDIENCE_EITHER,
    .omits_small = true,
    .write = write_flat,
};
