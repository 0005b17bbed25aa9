#include "report/dump_report.h"

#include "analysis/caption.h"
#include "analysis/startup.h"
#include "report/text_report.h"
#include "report/verdict.h"
#include "report/waits_text.h"
#include "util/text.h"

#include <inttypes.h>

enum { MOST_NAMED = 3, MOST_FRAMES = 200, MAX_NAME_LENGTH = 160 };

struct writer {
    const struct dump *dump;
    const struct format_options *options;
    const bool *is_startup; /* by stack */
    FILE *out;
    struct buffer line;
};

static void end_line(struct writer *writer, enum text_style style)
{
    text_print(writer->out, writer->options->colour, style, "%s", buffer_text(&writer->line));
    fputc('\n', writer->out);
    buffer_resize(&writer->line, 0);
}

static void append_thread(struct buffer *out, const struct dumped_thread *thread)
{
    buffer_printf(out, "\"%s\" (%" PRId32 ")", thread->name, thread->tid);
}

static void append_function(struct buffer *out, const struct writer *writer, uint32_t stack,
                            bool as_holder)
{
    const struct profile *profile = writer->dump->profile;
    const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
    const struct function *function = &profile->functions.items[frame->function];
    const char *name = as_holder                      ? function->short_holder
                       : writer->options->short_names ? function->short_name
                                                      : function->name;
    text_append_shortened(out, name, MAX_NAME_LENGTH);
    AUTO_BUFFER struct buffer place = {0};
    verdict_append_place(&place, profile, frame->function, frame->line ?: function->line);
    /* A top-level form is named by its place. */
    if (place.size && strcmp(name, place.bytes + 1) != 0)
        buffer_printf(out, " at%s", place.bytes);
}

static void append_whereabouts(struct writer *writer, const struct dumped_thread *thread)
{
    append_thread(&writer->line, thread);
    uint32_t stack = thread->stack == NO_INDEX
                         ? NO_INDEX
                         : caption_own_frame(writer->dump->profile, thread->stack);
    if (stack == NO_INDEX)
        return;
    buffer_append_text(&writer->line, " in ");
    append_function(&writer->line, writer, stack, true);
}

static void write_deadlock(struct writer *writer, uint32_t first)
{
    uint32_t at = first;
    do {
        const struct dumped_thread *thread = &writer->dump->threads.items[at];
        buffer_append_text(&writer->line, at == first ? "Deadlock: " : ", which ");
        if (at == first)
            append_whereabouts(writer, thread);
        buffer_printf(&writer->line, "%swaits for the lock \"%s\", held by ",
                      at == first ? " " : "", thread->lock);
        at = thread->owner;
        if (at == first)
            append_thread(&writer->line, &writer->dump->threads.items[at]);
        else
            append_whereabouts(writer, &writer->dump->threads.items[at]);
    } while (at != first);
    end_line(writer, STYLE_RED);
}

static void write_debugged(struct writer *writer, const struct dumped_thread *thread)
{
    buffer_append_text(&writer->line,
                       thread->debugger == ROLE_MONITOR ? "In ldb: " : "In the debugger: ");
    append_whereabouts(writer, thread);
    if (thread->condition)
        buffer_printf(&writer->line, ", for a condition of type %s", thread->condition);
    end_line(writer, STYLE_RED);
}

static void append_state(struct buffer *out, const struct dump *dump,
                         const struct dumped_thread *thread)
{
    buffer_append_text(out, thread->kind == WAIT_RUNNING ? "running " : "waiting ");
    waits_text_append_object(out, thread->kind, thread->wait);
    if (thread->kind == WAIT_LOCK && thread->owner != NO_INDEX) {
        buffer_append_text(out, ", held by ");
        append_thread(out, &dump->threads.items[thread->owner]);
    }
    buffer_append_text(out, thread->is_owner_gone ? ", held by a thread that has ended" : "");
    for (size_t i = 0; i < thread->holds.count; i++)
        buffer_printf(out, "%s\"%s\"", i ? ", " : "; holding ", thread->holds.items[i]);
    if (thread->span)
        buffer_printf(out, "; in the span \"%s\"", thread->span);
}

static void write_stack(struct writer *writer, uint32_t stack)
{
    const struct profile *profile = writer->dump->profile;
    if (stack == NO_INDEX)
        fputs("    " NAME_UNKNOWN "\n", writer->out);
    size_t depth = 0;
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].parent) {
        if (writer->options->short_names && writer->is_startup[stack] && depth)
            break;
        if (depth++ >= MOST_FRAMES)
            continue;
        buffer_append_text(&writer->line, "    ");
        append_function(&writer->line, writer, stack, false);
        end_line(writer, profile_function_at(profile, stack)->owner == OWNER_SYSTEM ? STYLE_FAINT
                                                                                    : STYLE_PLAIN);
    }
    if (depth > MOST_FRAMES)
        fprintf(writer->out, "    and %zu more\n", depth - MOST_FRAMES);
}

/* Threads with the same state, and the same lines on their stacks. */
struct group {
    char *state;
    uint32_t threads[MOST_NAMED];
    size_t count;
    int urgency;
};

static int urgency_of(const struct dumped_thread *thread)
{
    return thread->debugger                      ? 3
           : thread->holds.count || thread->lock ? 2
                                                 : thread->kind == WAIT_RUNNING;
}

static int compare_groups(const void *first, const void *second)
{
    const struct group *a = first, *b = second;
    return COMPARE(b->urgency, a->urgency) ?: COMPARE(a->threads[0], b->threads[0]);
}

static void write_group(struct writer *writer, const struct group *group)
{
    const struct dumped_thread *threads = writer->dump->threads.items;
    fputc('\n', writer->out);
    if (group->count > 1)
        buffer_printf(&writer->line, "%zu threads: ", group->count);
    for (size_t i = 0; i < MIN(group->count, MOST_NAMED); i++) {
        buffer_append_text(&writer->line, i ? ", " : group->count > 1 ? "" : "Thread ");
        append_thread(&writer->line, &threads[group->threads[i]]);
    }
    buffer_append_text(&writer->line, group->count > MOST_NAMED ? " and others" : "");
    end_line(writer, STYLE_BOLD);
    buffer_printf(&writer->line, "  %s", group->state);
    end_line(writer, STYLE_PLAIN);
    write_stack(writer, threads[group->threads[0]].stack);
}

static void write_groups(struct writer *writer)
{
    const struct dump *dump = writer->dump;
    const struct profile *profile = dump->profile;
    AUTO_VECTOR VECTOR(struct group) groups = {0};
    CLEANUP(string_set_deinit) struct string_set keys = {0};
    for (uint32_t i = 0; i < dump->threads.count; i++) {
        const struct dumped_thread *thread = &dump->threads.items[i];
        AUTO_BUFFER struct buffer key = {0};
        append_state(&key, dump, thread);
        size_t state_size = key.size;
        for (uint32_t at = thread->stack; at != NO_INDEX; at = profile->stacks.items[at].parent) {
            const struct frame *frame = &profile->frames.items[profile->stacks.items[at].frame];
            buffer_printf(&key, " %" PRIu32 ":%" PRIu32, frame->function, frame->line);
        }
        uint32_t index = string_set_index(&keys, key.bytes, key.size);
        if (index >= groups.count)
            vector_push(&groups, (struct group){copy_bytes(key.bytes, state_size),
                                                .urgency = urgency_of(thread)});
        struct group *group = &groups.items[index];
        if (group->count++ < MOST_NAMED)
            group->threads[group->count - 1] = i;
    }
    vector_sort(&groups, compare_groups);
    vector_each (group, &groups) {
        write_group(writer, group);
        free(group->state);
    }
}

void dump_write_text(const struct dump *dump, const struct format_options *options, FILE *out)
{
    AUTO_FREE bool *is_startup = startup_of_stacks(dump->profile);
    struct writer writer = {dump, options, is_startup, out};
    const char *lisp = dump->profile->implementation;
    buffer_printf(&writer.line, "%s%sprocess %" PRId32 ", %zu thread%s", lisp, *lisp ? ", " : "",
                  dump->pid, dump->threads.count, dump->threads.count == 1 ? "" : "s");
    end_line(&writer, STYLE_PLAIN);
    vector_each (first, &dump->deadlocks)
        write_deadlock(&writer, *first);
    vector_each (thread, &dump->threads)
        if (thread->debugger)
            write_debugged(&writer, thread);
    write_groups(&writer);
    buffer_deinit(&writer.line);
}
