#include "report/dump_report.h"

#include "util/json_text.h"

#include <inttypes.h>

/* Writes a member that is not its object's first, unless TEXT is NULL. */
static void write_text(const char *name, const char *text, FILE *out)
{
    if (!text)
        return;
    fprintf(out, ", \"%s\": ", name);
    json_write_text(text, out);
}

static void write_stack(const struct profile *profile, uint32_t innermost, bool short_names,
                        FILE *out)
{
    fputs(",\n  \"stack\": [", out);
    for (uint32_t stack = innermost; stack != NO_INDEX;
         stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        const struct function *function = &profile->functions.items[frame->function];
        fprintf(out, "%s\n    {\"function\": ", stack == innermost ? "" : ",");
        json_write_text(short_names ? function->short_name : function->name, out);
        write_text("file", *function->file ? function->file : NULL, out);
        if (frame->line || function->line)
            fprintf(out, ", \"line\": %" PRIu32, frame->line ?: function->line);
        fputc('}', out);
    }
    fputc(']', out);
}

static void write_thread(const struct dump *dump, const struct dumped_thread *thread,
                         bool short_names, FILE *out)
{
    fprintf(out, "\n {\"tid\": %" PRId32, thread->tid);
    write_text("name", thread->name, out);
    write_text("wait", thread->wait, out);
    if (thread->owner != NO_INDEX)
        fprintf(out, ", \"owner\": %" PRId32, dump->threads.items[thread->owner].tid);
    write_text("span", thread->span, out);
    write_text("debugger",
               thread->debugger == ROLE_MONITOR ? "ldb"
               : thread->debugger               ? "lisp"
                                                : NULL,
               out);
    write_text("condition", thread->condition, out);
    fputs(", \"holds\": [", out);
    vector_each (lock, &thread->holds) {
        fputs(lock == thread->holds.items ? "" : ", ", out);
        json_write_text(*lock, out);
    }
    fputc(']', out);
    write_stack(dump->profile, thread->stack, short_names, out);
    fputc('}', out);
}

static void write_deadlock(const struct dump *dump, uint32_t first, FILE *out)
{
    uint32_t at = first;
    do {
        const struct dumped_thread *thread = &dump->threads.items[at];
        fprintf(out, "%s{\"tid\": %" PRId32, at == first ? "[" : ", ", thread->tid);
        write_text("lock", thread->lock, out);
        fputc('}', out);
        at = thread->owner;
    } while (at != first);
    fputc(']', out);
}

void dump_write_json(const struct dump *dump, const struct format_options *options, FILE *out)
{
    fprintf(out, "{\"pid\": %" PRId32, dump->pid);
    write_text("implementation", dump->profile->implementation, out);
    fputs(",\n\"deadlocks\": [", out);
    vector_each (first, &dump->deadlocks) {
        fputs(first == dump->deadlocks.items ? "" : ", ", out);
        write_deadlock(dump, *first, out);
    }
    fputs("],\n\"threads\": [", out);
    vector_each (thread, &dump->threads) {
        fputs(thread == dump->threads.items ? "" : ",", out);
        write_thread(dump, thread, options->short_names, out);
    }
    fputs("]}\n", out);
}
