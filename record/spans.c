#include "record/spans.h"

#include "profile/durations.h"
#include "profile/label.h"
#include "record/span_log.h"
#include "util/text.h"

#include <string.h>

enum { MOST_HELD = 200000, MOST_NAMES = 4 * MAX_LABEL_VALUES };

struct held {
    uint64_t time;
    struct tally tally;
};

typedef VECTOR(struct logged_span) span_vector;

struct spanned_thread {
    VECTOR(struct held) held; /* in order of time */
    span_vector ended, open;
    bool is_unsorted; /* its spans came through several lanes */
};

struct spanned_process {
    struct spans *spans;
    int32_t pid;
    struct span_log *log;
    bool has_ended;
    uint64_t missed;
    struct word_map threads;
};

struct spans {
    VECTOR(struct spanned_process *) processes;
    struct string_set names;
    size_t held;
    uint64_t missed;
    bool lacks_log;
};

struct spans *spans_create(void)
{
    return allocate(1, sizeof(struct spans));
}

static void destroy_thread(struct spanned_thread *thread)
{
    vector_deinit(&thread->held);
    vector_deinit(&thread->ended);
    vector_deinit(&thread->open);
    free(thread);
}

static void destroy_process(struct spanned_process *process)
{
    word_map_each (entry, &process->threads)
        destroy_thread(entry->value.pointer);
    word_map_deinit(&process->threads);
    span_log_close(process->log);
    free(process);
}

void spans_destroy(struct spans *spans)
{
    vector_each (process, &spans->processes)
        destroy_process(*process);
    vector_deinit(&spans->processes);
    string_set_deinit(&spans->names);
    free(spans);
}

static struct spanned_process *find_process(const struct spans *spans, int32_t pid)
{
    vector_each (process, &spans->processes)
        if ((*process)->pid == pid && !(*process)->has_ended)
            return *process;
    return NULL;
}

void spans_end_process(struct spans *spans, int32_t pid)
{
    struct spanned_process *process = find_process(spans, pid);
    if (process)
        process->has_ended = true;
}

bool spans_are_noted(const struct spans *spans, int32_t pid)
{
    return find_process(spans, pid);
}

void spans_follow(struct spans *spans, const struct event *event)
{
    if (event->type == EVENT_NAME && event->name.is_exec)
        spans_end_process(spans, event->pid);
    if (event->type != EVENT_MAPPING || !span_log_is_announced(&event->mapping))
        return;
    const struct spanned_process *known = find_process(spans, event->pid);
    if (known && span_log_is(known->log, &event->mapping))
        return;
    spans_end_process(spans, event->pid);
    struct spanned_process process = {spans, event->pid,
                                      span_log_open(event->pid, &event->mapping)};
    spans->lacks_log |= !process.log;
    if (process.log)
        vector_push(&spans->processes, copy_bytes(&process, sizeof process));
}

static struct spanned_thread *thread_of(struct spanned_process *process, int32_t tid)
{
    union word *slot = word_map_put(&process->threads, (uint32_t)tid);
    return slot->pointer = slot->pointer ?: allocate(1, sizeof(struct spanned_thread));
}

void spans_hold(struct spans *spans, int32_t pid, int32_t tid, uint64_t time,
                const struct tally *tally)
{
    struct spanned_thread *thread = thread_of(find_process(spans, pid), tid);
    time = thread->held.count ? MAX(time, vector_last(&thread->held)->time) : time;
    vector_push(&thread->held, (struct held){time, *tally});
    spans->held++;
}

static const char *keep_name(struct spans *spans, const char *name)
{
    size_t length = name ? strlen(name) : 0;
    if (spans->names.strings.count >= MOST_NAMES && name &&
        !string_set_has(&spans->names, name, length))
        name = LABEL_OTHER;
    return string_set_intern(&spans->names, name);
}

static void note_span(void *context, const struct logged_span *logged)
{
    struct spanned_process *process = context;
    struct spanned_thread *thread = thread_of(process, logged->tid);
    struct logged_span span = *logged;
    span.name = keep_name(process->spans, span.name);
    span_vector *list = span.end == FOREVER ? &thread->open : &thread->ended;
    thread->is_unsorted |= list->count && vector_last(list)->end > span.end;
    vector_push(list, span);
}

static int compare_ends(const void *first, const void *second)
{
    const struct logged_span *a = first, *b = second;
    return COMPARE(a->end, b->end) ?: COMPARE(b->depth, a->depth);
}

/* The first of the held tallies from TIME on. */
static size_t first_held(const struct spanned_thread *thread, size_t end, uint64_t time)
{
    while (end && thread->held.items[end - 1].time >= time)
        end--;
    return end;
}

/* Adds the held tallies from FIRST up to END to RAW. SPAN may be NULL. */
static void release(struct raw_profile *raw, struct spanned_thread *thread, size_t first,
                    size_t end, const struct logged_span *span, uint64_t now)
{
    if (first == end)
        return;
    struct duration_text took = {""};
    if (span && span->name)
        took = duration_class_text(
            duration_class(MIN(span->end, MAX(now, span->start)) - span->start));
    for (size_t i = first; i < end; i++) {
        struct tally *tally = &thread->held.items[i].tally;
        if (span)
            tally->labels = label_add(raw->tables, tally->labels,
                                      (struct label){LABEL_SPAN, span->name ?: NAME_UNKNOWN});
        if (*took.text)
            tally->labels =
                label_add(raw->tables, tally->labels, (struct label){LABEL_DURATION, took.text});
        raw_profile_tally(raw, thread->held.items[i].time, tally);
    }
}

struct settling {
    struct raw_profile *raw;
    uint64_t time;
    bool is_final, counts;
};

static void count_span(const struct settling *settling, const struct logged_span *span)
{
    uint64_t took = span->end - span->start;
    if (span->name && settling->counts && span->end >= settling->raw->start &&
        span->end <= settling->time)
        durations_add(settling->raw->tables,
                      (struct duration_bin){span->name, took, 1, took, took});
}

/* The tallies before `kept` have been passed by the spans so far, and those from `next` not yet. */
struct sweep {
    size_t kept, next;
};

static void sweep_to(struct spanned_thread *thread, struct sweep *sweep, uint64_t time)
{
    struct held *held = thread->held.items;
    while (sweep->next < thread->held.count && held[sweep->next].time <= time)
        held[sweep->kept++] = held[sweep->next++];
}

static void take_tallies(const struct settling *settling, struct spanned_thread *thread,
                         struct sweep *sweep, const struct logged_span *span)
{
    sweep_to(thread, sweep, span->end);
    size_t first = first_held(thread, sweep->kept, span->start);
    release(settling->raw, thread, first, sweep->kept, span,
            span->end == FOREVER ? settling->time : span->end);
    sweep->kept = first;
}

/* Whether one that was seen open has ended since. */
static bool has_ended(const struct spanned_thread *thread, const struct logged_span *open)
{
    for (size_t i = thread->ended.count; i-- > 0 && thread->ended.items[i].end >= open->start;)
        if (thread->ended.items[i].start == open->start)
            return true;
    return false;
}

static void settle_thread(const struct settling *settling, struct spanned_thread *thread)
{
    if (thread->is_unsorted)
        vector_sort(&thread->ended, compare_ends);
    thread->is_unsorted = false;
    struct sweep sweep = {0};
    uint64_t earliest = FOREVER; /* start of a span that is yet to take its tallies */
    size_t later = 0;
    vector_each (span, &thread->ended) {
        if (span->end <= settling->time || settling->is_final)
            take_tallies(settling, thread, &sweep, span);
        count_span(settling, span);
        earliest = span->end > settling->time ? MIN(earliest, span->start) : earliest;
        later += span->end > settling->time;
    }
    for (size_t i = thread->open.count; i-- > 0;) {
        const struct logged_span *span = &thread->open.items[i];
        if (settling->is_final && !has_ended(thread, span))
            take_tallies(settling, thread, &sweep, span);
        earliest = MIN(earliest, span->start);
    }
    sweep_to(thread, &sweep, FOREVER);
    size_t first = settling->is_final ? sweep.kept : first_held(thread, sweep.kept, earliest);
    release(settling->raw, thread, 0, first, NULL, 0);
    thread->held.count = sweep.kept - first;
    if (first)
        memmove(thread->held.items, thread->held.items + first,
                thread->held.count * sizeof *thread->held.items);
    if (later)
        memmove(thread->ended.items, thread->ended.items + thread->ended.count - later,
                later * sizeof *thread->ended.items);
    thread->ended.count = later;
    thread->open.count = 0;
}

static void settle_process(struct spanned_process *process, struct settling settling, int32_t only)
{
    uint64_t missed = span_log_read(process->log, note_span, process);
    process->spans->missed += missed - process->missed;
    process->missed = missed;
    AUTO_VECTOR VECTOR(uint64_t) done = {0};
    word_map_each (entry, &process->threads) {
        struct spanned_thread *thread = entry->value.pointer;
        settling.counts = !only || entry->key == (uint32_t)only;
        settle_thread(&settling, thread);
        process->spans->held += thread->held.count;
        if (!thread->held.count && !thread->ended.count)
            vector_push(&done, entry->key);
    }
    vector_each (tid, &done) {
        destroy_thread(word_map_pointer(&process->threads, *tid));
        word_map_remove(&process->threads, *tid);
    }
}

void spans_settle(struct spans *spans, struct raw_profile *raw, uint64_t time, int32_t only,
                  bool is_final)
{
    is_final |= spans->held > MOST_HELD;
    size_t kept = spans->held = 0;
    vector_each (slot, &spans->processes) {
        struct spanned_process *process = *slot;
        settle_process(process, (struct settling){raw, time, is_final || process->has_ended}, only);
        if (process->has_ended)
            destroy_process(process);
        else
            spans->processes.items[kept++] = process;
    }
    spans->processes.count = kept;
}

void spans_restart(struct spans *spans)
{
    struct string_set names = {0};
    vector_each (process, &spans->processes) {
        word_map_each (entry, &(*process)->threads) {
            struct spanned_thread *thread = entry->value.pointer;
            thread->held.count = 0;
            vector_each (span, &thread->ended)
                span->name = string_set_intern(&names, span->name);
        }
    }
    string_set_deinit(&spans->names);
    spans->names = names;
    spans->held = 0;
}

void spans_add_notes(struct spans *spans, struct profile *profile)
{
    if (spans->missed)
        profile_note(profile,
                     "%s spans are not counted: they came too fast, nested too deeply, or too many "
                     "threads were in spans at once; put spans around larger pieces of work",
                     text_grouped(spans->missed).text);
    if (spans->lacks_log)
        profile_note(profile, "the spans of a process could not be read: it ended at once, closed "
                              "all its descriptors, or is another user's");
    spans->missed = spans->lacks_log = 0;
}
