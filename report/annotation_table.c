#include "report/annotation_table.h"

#include "report/text_report.h"
#include "util/text.h"

enum { SHORT_TABLE = 120, CONTEXT_ROWS = 6, HOT_PERCENT = 5 };

void annotation_table_deinit(annotation_table *table)
{
    vector_each (row, table)
        free(row->text);
    vector_deinit(table);
}

static bool has_samples(const struct annotation_row *row)
{
    return !amount_is_zero(row->self) || !amount_is_zero(row->callees);
}

/* Returns the end of the run of rows from FIRST on that are far from any samples. */
static size_t end_of_cold_run(const annotation_table *table, size_t first)
{
    size_t next = first - MIN(first, (size_t)CONTEXT_ROWS);
    while (next < table->count && !has_samples(&table->items[next]))
        next++;
    if (next == table->count)
        return next;
    return next > first + CONTEXT_ROWS ? next - CONTEXT_ROWS : first;
}

static void write_amount(struct amount amount, struct amount whole, FILE *out)
{
    if (amount_is_zero(amount))
        fprintf(out, "%16s", "");
    else
        fprintf(out, "%8s %6.1f%%", text_grouped(amount.count).text, amount_percent(amount, whole));
}

static void write_row(const struct annotation_row *row, struct amount whole, bool colour, FILE *out)
{
    double percent = amount_percent(row->self, whole) + amount_percent(row->callees, whole);
    enum text_style style = has_samples(row) ? STYLE_BOLD : STYLE_PLAIN;
    write_amount(row->self, whole, out);
    write_amount(row->callees, whole, out);
    text_print(out, colour, percent >= HOT_PERCENT ? STYLE_RED : style, "  %s", row->text);
    fputc('\n', out);
}

void annotation_table_write(const annotation_table *table, struct amount whole, const char *heading,
                            const char *nouns, const struct annotation_options *options, FILE *out)
{
    bool is_whole = options->shows_all || table->count <= SHORT_TABLE;
    fprintf(out, "%16s%16s  %s\n", "self", "callees", heading);
    for (size_t at = 0; at < table->count;) {
        size_t end = is_whole ? at : end_of_cold_run(table, at);
        if (end > at + 1) {
            fprintf(out, "%34s... %s %s without samples\n", "", text_grouped(end - at).text, nouns);
            at = end;
        } else {
            write_row(&table->items[at++], whole, options->colour, out);
        }
    }
}

void annotation_write_remark(FILE *out, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    fputc('\n', out);
    text_print(out, false, STYLE_PLAIN, "%s", text);
    fputc('\n', out);
}
