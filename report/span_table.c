#include "report/span_table.h"

#include "analysis/measure.h"
#include "profile/durations.h"
#include "report/text_report.h"
#include "util/text.h"

#define ROW "%9s %9s %9s %9s %9s  %s"

static struct quantity time_text(uint64_t time)
{
    return event_quantity(UNIT_NANOSECONDS, time);
}

void span_table_add_lines(struct string_set *lines, const struct profile *profile, size_t limit)
{
    AUTO_VECTOR span_statistics_vector spans = durations_statistics(profile);
    AUTO_FREE char *heading =
        format_string(ROW, "count", "total", "median", "99%", "longest", "span");
    string_set_intern(lines, spans.count ? heading : NULL);
    for (size_t i = 0; i < MIN(spans.count, limit); i++) {
        const struct span_statistics *span = &spans.items[i];
        AUTO_FREE char *row =
            format_string(ROW, text_grouped(span->count).text, time_text(span->total).text,
                          time_text(span->median).text, time_text(span->p99).text,
                          time_text(span->longest).text, span->name);
        string_set_intern(lines, row);
    }
    if (spans.count <= limit)
        return;
    AUTO_FREE char *rest = format_string("and %zu more, which -f spans lists", spans.count - limit);
    AUTO_FREE char *row = format_string(ROW, "", "", "", "", "", rest);
    string_set_intern(lines, row);
}

static struct error *write_spans(const struct profile *profile,
                                 const struct format_options *options, FILE *out)
{
    CLEANUP(string_set_deinit) struct string_set lines = {0};
    span_table_add_lines(&lines, profile, SIZE_MAX);
    if (!lines.strings.count)
        fputs("The profile has no spans; (lisp-perf:with-span (NAME) ...) makes them.\n", out);
    vector_each (line, &lines.strings) {
        text_print(out, options->colour, line == lines.strings.items ? STYLE_BOLD : STYLE_PLAIN,
                   "%s", *line);
        fputc('\n', out);
    }
    return NULL;
}

const struct format format_spans = {
    .name = "spans",
    .summary = "each span's name, with its count and durations",
    .audience = AUDIENCE_EITHER,
    .omits_small = true,
    .has_threads = true,
    .write = write_spans,
};
