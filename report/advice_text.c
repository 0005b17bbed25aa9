#include "report/advice_text.h"

#include "report/text_report.h"
#include "report/verdict.h"
#include "util/text.h"

enum { MAX_LENGTH = 98 /* with its indent, 100 columns */, MIN_NAME_LENGTH = 24 };

void advice_append(struct buffer *out, const struct profile *profile, const struct own_time *own,
                   const struct advice *advice)
{
    if (advice->unit == NO_INDEX) {
        buffer_printf(out, "%.0f%% goes to %s", amount_percent(advice->amount, own->total),
                      advice->rule->cost);
        return;
    }
    const char *name = own->units.items[advice->unit].name;
    AUTO_FREE char *head = format_string(
        "%.0f%% goes to %s, from ", amount_percent(advice->amount, own->total), advice->rule->cost);
    AUTO_BUFFER struct buffer place = {0}, tail = {0};
    verdict_append_place(&place, profile, advice->function, advice->line);
    /* A top-level form is named by its place. */
    if (place.size && !text_ends_with(name, place.bytes + 1))
        buffer_printf(&tail, " at%s", place.bytes);
    buffer_append_text(&tail, advice->is_shared ? " and others" : "");
    size_t taken = strlen(head) + text_length(buffer_text(&tail));
    size_t room = MAX_LENGTH - MIN(taken, MAX_LENGTH - MIN_NAME_LENGTH);
    AUTO_BUFFER struct buffer bare = {0};
    if (text_length(name) > room) {
        verdict_append_name(&bare, profile, own, &own->units.items[advice->unit]);
        name = buffer_text(&bare);
    }
    AUTO_BUFFER struct buffer line = {0};
    buffer_append_text(&line, head);
    text_append_shortened(&line, name, room);
    buffer_append_text(&line, buffer_text(&tail));
    text_append_shortened(out, buffer_text(&line), MAX_LENGTH);
}

void advice_print(const struct profile *profile, const struct own_time *own,
                  const struct format_options *options, FILE *out)
{
    AUTO_VECTOR advice_vector found = advice_find(profile, own);
    if (found.count)
        fputs("\nAdvice:\n", out);
    vector_each (advice, &found) {
        AUTO_BUFFER struct buffer finding = {0};
        advice_append(&finding, profile, own, advice);
        fputs("  ", out);
        text_print(out, options->colour, STYLE_BOLD, "%s", buffer_text(&finding));
        for (const char *line = advice->rule->remedy; *line; line += *line == '\n') {
            int length = (int)strcspn(line, "\n");
            fprintf(out, "\n    %.*s", length, line);
            line += length;
        }
        fputc('\n', out);
    }
}
