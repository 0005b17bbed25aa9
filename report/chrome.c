/*
 * The chrome format: Trace Event JSON, made of complete ("X") events in microseconds. Traced calls
 * keep their times. Samples have only a bucket for a time, so they are laid end to end.
 */
#include "analysis/measure.h"
#include "analysis/timeline.h"
#include "profile/saved_words.h"
#include "report/format.h"
#include "util/clock.h"
#include "util/json_text.h"

#include <assert.h>
#include <inttypes.h>

enum { MICROSECOND = 1000, FIRST_SPARE_TID = 1 << 22 /* the kernel gives none so high */ };

/* A stretch of time in which a node of the call tree is on a thread's stack. */
struct bar {
    uint32_t node;
    uint64_t start, end; /* nanoseconds */
    struct amount self, total;
};

/* The bars of one thread. */
struct lane {
    const struct call_tree *tree;
    VECTOR(struct bar) bars; /* in order of start, a caller first */
    VECTOR(size_t) open;     /* the bars that have not ended, from the outermost */
    uint64_t now;
};

static void write_time(const char *key, uint64_t time, FILE *out)
{
    fprintf(out, ",\"%s\":%" PRIu64, key, time / MICROSECOND);
    if (time % MICROSECOND)
        fprintf(out, ".%03" PRIu64, time % MICROSECOND);
}

static void open_event(const char *separator, char phase, const struct thread *thread,
                       const char *name, FILE *out)
{
    fprintf(out, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId32 ",\"tid\":%" PRId32 ",\"name\":", separator,
            phase, thread->pid, thread->tid);
    json_write_text(name, out);
}

static void write_metadata(const char *separator, const struct thread *thread, const char *key,
                           const char *value, FILE *out)
{
    open_event(separator, 'M', thread, key, out);
    fputs(",\"args\":{\"name\":", out);
    json_write_text(value, out);
    fputs("}}", out);
}

/* Leaves the event open for more members. */
static void open_call(const struct profile *profile, const struct span *call, const char *name,
                      FILE *out)
{
    open_event(",", 'X', measure_thread(profile, call->thread), name, out);
    fprintf(out, ",\"cat\":\"%s\"", saved_kinds[profile->functions.items[call->function].kind]);
    write_time("ts", call->start, out);
    write_time("dur", call->end - call->start, out);
}

/* Viewers add ts and dur in floating point. Whole numbers keep a callee inside its caller. */
static uint64_t rounded(uint64_t time)
{
    return time - time % MICROSECOND;
}

/* Ends the open bars that are not NODE's or those of its callers. Node 0 ends all. */
static void close_bars(struct lane *lane, uint32_t node)
{
    while (lane->open.count) {
        struct bar *bar = &lane->bars.items[*vector_last(&lane->open)];
        if (bar->node <= node && node < lane->tree->nodes.items[bar->node].end)
            return;
        bar->end = rounded(lane->now);
        if (--lane->open.count)
            amount_add(&lane->bars.items[*vector_last(&lane->open)].total, bar->total);
    }
}

static void open_bars(struct lane *lane, uint32_t node)
{
    const struct call_node *nodes = lane->tree->nodes.items;
    size_t first = lane->bars.count;
    while (lane->open.count < nodes[node].depth) {
        vector_push(&lane->open, lane->bars.count);
        vector_push(&lane->bars, (struct bar){.start = rounded(lane->now)});
    }
    for (size_t i = lane->bars.count; i > first; node = nodes[node].parent)
        lane->bars.items[--i].node = node;
}

/* Where weights are no times, a sample lasts a millisecond, or a unit of weight a microsecond. */
static uint64_t duration_of(const struct profile *profile, const struct format_options *options,
                            struct amount amount)
{
    if (measure_event(profile)->unit == UNIT_NANOSECONDS)
        return amount.weight;
    uint64_t scale = options->weights ? MICROSECOND : MILLISECOND;
    return MIN(amount_shown(amount, options), INT64_MAX / scale) * scale;
}

static void add_slice(struct lane *lane, const struct profile *profile,
                      const struct format_options *options, const struct slice *slice)
{
    /* A thread that has fallen a whole bucket behind was idle. A smaller lag is only jitter. */
    uint64_t due = slice->bucket * profile->bucket_width;
    if (measure_event(profile)->unit == UNIT_NANOSECONDS &&
        due > amount_sum(lane->now, profile->bucket_width)) {
        close_bars(lane, 0);
        lane->now = due;
    }
    close_bars(lane, slice->node);
    open_bars(lane, slice->node);
    assert(lane->open.count); /* no sample ends at the root */
    struct bar *bar = &lane->bars.items[*vector_last(&lane->open)];
    amount_add(&bar->self, slice->amount);
    amount_add(&bar->total, slice->amount);
    lane->now = amount_sum(lane->now, duration_of(profile, options, slice->amount));
}

static void write_lane(const struct profile *profile, const struct format_options *options,
                       const struct lane *lane, uint32_t thread, FILE *out)
{
    const struct call_tree *tree = lane->tree;
    vector_each (bar, &lane->bars) {
        const struct call_caption *caption =
            &tree->captions.items[tree->nodes.items[bar->node].caption];
        const struct span call = {
            .thread = thread, .function = caption->function, .start = bar->start, .end = bar->end};
        open_call(profile, &call, caption->text, out);
        /* Not in "args", by which speedscope would split a function into many. */
        fprintf(out, ",\"%s\":%" PRIu64, measure_count_name(profile), bar->total.count);
        if (options->weights)
            fprintf(out, ",\"%s\":%" PRIu64, measure_weight_name(profile), bar->total.weight);
        fprintf(out, ",\"self\":%" PRIu64 "}", amount_shown(bar->self, options));
    }
}

static void write_samples(const struct profile *profile, const struct format_options *options,
                          FILE *out)
{
    AUTO_TIMELINE struct timeline timeline = timeline_create(profile, options);
    for (size_t first = 0, end; first < timeline.slices.count; first = end) {
        end = timeline_thread_end(&timeline, first);
        struct lane lane = {.tree = timeline.tree};
        for (size_t i = first; i < end; i++)
            add_slice(&lane, profile, options, &timeline.slices.items[i]);
        close_bars(&lane, 0);
        write_lane(profile, options, &lane, timeline.slices.items[first].thread, out);
        vector_deinit(&lane.bars);
        vector_deinit(&lane.open);
    }
}

/* Markers need not nest with calls, so each is a pair of asynchronous events, on a track of its
 * own. */
static void write_markers(const struct profile *profile, FILE *out)
{
    vector_each (marker, &profile->markers) {
        const struct thread *thread =
            measure_thread(profile, marker->thread == NO_INDEX ? 0 : marker->thread);
        for (int is_end = 0; is_end < 2; is_end++) {
            open_event(",", is_end ? 'e' : 'b', thread, marker->name, out);
            write_time("ts", marker->start + (is_end ? marker->duration : 0), out);
            if (!is_end && marker->generations && marker->heap)
                fprintf(out,
                        ",\"args\":{\"generation\":%" PRIu32 ",\"survived\":%" PRIu64
                        ",\"heap\":%" PRIu64 "}",
                        marker->generations - 1, marker->survived, marker->heap);
            fprintf(out, ",\"cat\":\"marker\",\"id\":%td}", marker - profile->markers.items + 1);
        }
    }
}

/* A thread that was renamed has a row for each name, and their bars would overlap on one track. */
static struct thread *threads_apart(const struct profile *profile)
{
    struct thread *threads = allocate(profile->threads.count, sizeof *threads);
    CLEANUP(word_map_deinit) struct word_map seen = {0};
    for (size_t i = 0; i < profile->threads.count; i++) {
        threads[i] = profile->threads.items[i];
        uint64_t key = (uint64_t)(uint32_t)threads[i].pid << 32 | (uint32_t)threads[i].tid;
        if (word_map_put(&seen, key)->number++)
            threads[i].tid = FIRST_SPARE_TID + (int32_t)i;
    }
    return threads;
}

static void write_trace(const struct profile *profile, const struct format_options *options,
                        FILE *out)
{
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    write_metadata("", measure_thread(profile, 0), "process_name", measure_title(profile), out);
    vector_each (thread, &profile->threads)
        if (*thread->name)
            write_metadata(",", thread, "thread_name", thread->name, out);
    vector_each (span, &profile->spans) {
        open_call(profile, span, profile->functions.items[span->function].name, out);
        fputc('}', out);
    }
    const struct format_options shown = measure_true_to_shares(profile, options);
    if (!profile->spans.count)
        write_samples(profile, &shown, out);
    write_markers(profile, out);
    fputs("\n]}\n", out);
}

static struct error *write_chrome(const struct profile *profile,
                                  const struct format_options *options, FILE *out)
{
    AUTO_FREE struct thread *threads = threads_apart(profile);
    struct profile view = *profile;
    view.threads.items = threads;
    write_trace(&view, options, out);
    return NULL;
}

const struct format format_chrome = {
    .name = "chrome",
    .endings = {".trace.json"},
    .summary = "Trace Event JSON, for Perfetto and Chrome",
    .has_threads = true,
    .write = write_chrome,
};
