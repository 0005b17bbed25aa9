#include "report/waits_text.h"

#include "analysis/measure.h"
#include "analysis/waiting.h"
#include "report/span_table.h"
#include "report/verdict.h"
#include "util/text.h"

enum {
    MOST_WAITERS = 3,
    MOST_SPANS = 5,
    MAX_NAME_LENGTH = 80,
    LEAST_PERCENT = 5,      /* of the profile, for a waiter */
    LEAST_OWN_PERCENT = 10, /* of its own time */
    LEAST_STALL_PERCENT = 15,
};

/* With fewer at work on average, it is no parallel job. */
#define FEWEST_THREADS 1.5

static void add_line(struct string_set *lines, struct buffer *line)
{
    string_set_intern(lines, buffer_text(line));
    buffer_resize(line, 0);
}

void waits_text_append_object(struct buffer *out, enum wait_kind kind, const char *wait)
{
    static const char *const objects[WAIT_KINDS] = {
        [WAIT_RUNNING] = "on a CPU",    [WAIT_RUNNABLE] = "for a CPU",
        [WAIT_LOCK] = "for the lock",   [WAIT_CONDITION] = "for the condition",
        [WAIT_JOIN] = "for a thread",   [WAIT_SLEEP] = "in a sleep",
        [WAIT_SOCKET] = "for a socket", [WAIT_PIPE] = "for a pipe",
        [WAIT_FILE] = "for a file",     [WAIT_GC] = "for the collector",
        [WAIT_OTHER] = "in the kernel",
    };
    buffer_append_text(out, objects[kind]);
    const char *name = strchr(wait, ' ');
    if (!name)
        return;
    buffer_append_text(out, " \"");
    text_append_shortened(out, name + 1, MAX_NAME_LENGTH);
    buffer_append_text(out, "\"");
}

struct writer {
    const struct profile *profile;
    const struct own_time *own;
    const struct waiting *waiting;
    struct waits_text text;
    struct buffer line;
};

static void append_unit(struct writer *writer, uint32_t unit)
{
    verdict_append_name(&writer->line, writer->profile, writer->own,
                        &writer->own->units.items[unit]);
}

/* Locks come first, since those have somebody to blame. */
static void write_waiters(struct writer *writer, bool are_locks)
{
    const struct own_time *own = writer->own;
    vector_each (waiter, &writer->waiting->busy) {
        const struct unit *unit = &own->units.items[waiter->unit];
        double percent = amount_percent(waiter->amount, unit->amount);
        if (waiter->kind == WAIT_RUNNING || (waiter->kind == WAIT_LOCK) != are_locks ||
            unit->is_unknown || (!are_locks && !own_time_leads(own, unit)) ||
            percent < LEAST_OWN_PERCENT ||
            amount_percent(waiter->amount, own->total) < LEAST_PERCENT ||
            writer->text.answer.strings.count == MOST_WAITERS)
            continue;
        append_unit(writer, waiter->unit);
        buffer_printf(&writer->line, " waits %.0f%% of its time ", percent);
        waits_text_append_object(&writer->line, waiter->kind, waiter->wait);
        if (waiter->holder != NO_INDEX) {
            buffer_append_text(&writer->line, ", held by ");
            append_unit(writer, waiter->holder);
            buffer_append_text(&writer->line, waiter->shares_holder ? " and others" : "");
        }
        add_line(&writer->text.answer, &writer->line);
    }
}

static void write_scaling(struct writer *writer)
{
    static const struct {
        enum wait_kind kind;
        const char *cause;
    } stalls[] = {
        {WAIT_LOCK, "a lock, so more threads will not help"},
        {WAIT_GC, "the collector, so allocate less"},
        {WAIT_RUNNABLE, "a CPU, so there are too few cores"},
    };
    const struct amount *by_kind = writer->waiting->by_kind, total = writer->own->total;
    size_t worst = 0;
    for (size_t i = 1; i < COUNT_OF(stalls); i++)
        worst = by_kind[stalls[i].kind].weight > by_kind[stalls[worst].kind].weight ? i : worst;
    double duration = (double)writer->profile->duration;
    double percent = amount_percent(by_kind[stalls[worst].kind], total);
    if (!duration || (double)total.weight < FEWEST_THREADS * duration ||
        percent < LEAST_STALL_PERCENT)
        return;
    buffer_printf(&writer->line,
                  "Of %.1f threads at work, %.1f run: they wait %.0f%% of the time for %s",
                  (double)total.weight / duration, (double)by_kind[WAIT_RUNNING].weight / duration,
                  percent, stalls[worst].cause);
    add_line(&writer->text.answer, &writer->line);
}

static void write_kinds(struct writer *writer)
{
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++) {
        double percent = amount_percent(writer->waiting->by_kind[kind], writer->own->total);
        if (percent >= 0.5)
            buffer_printf(&writer->line, "%s%s %.0f%%",
                          writer->line.size ? ", " : "By wait: ", wait_words[kind], percent);
    }
    if (writer->line.size)
        add_line(&writer->text.details, &writer->line);
}

static void write_idle(struct writer *writer)
{
    const struct waiting *waiting = writer->waiting;
    struct amount all = writer->own->total;
    amount_add(&all, waiting->idle_total);
    if (amount_percent(waiting->idle_total, all) < 0.5)
        return;
    buffer_printf(&writer->line, "Left out as idle, %.0f%% of all threads' time",
                  amount_percent(waiting->idle_total, all));
    for (size_t i = 0; i < MIN(waiting->idle.count, MOST_WAITERS - 1); i++) {
        const struct waiter *waiter = &waiting->idle.items[i];
        if (i && amount_percent(waiter->amount, all) < 1)
            break;
        buffer_append_text(&writer->line, i ? ", " : ": ");
        append_unit(writer, waiter->unit);
        buffer_append_text(&writer->line, " ");
        waits_text_append_object(&writer->line, waiter->kind, waiter->wait);
    }
    add_line(&writer->text.details, &writer->line);
}

struct waits_text waits_text_of(const struct profile *profile, const struct own_time *own)
{
    AUTO_WAITING struct waiting waiting = waiting_of(profile, own);
    struct writer writer = {profile, own, &waiting};
    if (waiting.busy.count && own->verdict != NO_INDEX) {
        write_waiters(&writer, true);
        write_waiters(&writer, false);
        write_scaling(&writer);
        write_kinds(&writer);
        write_idle(&writer);
    }
    span_table_add_lines(&writer.text.spans, profile, MOST_SPANS);
    buffer_deinit(&writer.line);
    return writer.text;
}

void waits_text_deinit(struct waits_text *text)
{
    string_set_deinit(&text->answer);
    string_set_deinit(&text->details);
    string_set_deinit(&text->spans);
}
