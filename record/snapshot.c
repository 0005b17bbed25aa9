#include "record/snapshot.h"

#include "perf/live/running.h"
#include "perf/live/sampler.h"
#include "perf/live/sleeping_stack.h"
#include "util/blocking.h"
#include "util/file.h"
#include "util/process.h"

/* For a collection to end, and for each running thread to get a CPU. */
#define LONGEST_PAUSE (300 * MILLISECOND)
#define LONGEST_SAMPLING (300 * MILLISECOND)
#define STEP (2 * MILLISECOND)

enum { FREQUENCY = 2000 };

struct taker {
    pid_t pid;
    struct pipeline *pipeline;
    struct snapshot *snapshot;
    struct word_map wanted; /* from a thread's ID to its index */
    uint64_t deadline;      /* for collections to end */
};

void snapshot_deinit(struct snapshot *snapshot)
{
    vector_deinit(&snapshot->threads);
    vector_deinit(&snapshot->words);
    error_destroy(TAKE(snapshot->obstacle));
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = STEP}, NULL);
}

/* Brings the names up to now. Returns false if that took waiting. */
static bool catch_up(const struct taker *taker)
{
    struct symbolizer *symbolizer = pipeline_symbolizer(taker->pipeline);
    uint64_t now = clock_now();
    symbolizer_refresh(symbolizer);
    bool was_ready = true;
    for (; symbolizer_horizon(symbolizer) < now && clock_now() < taker->deadline;
         was_ready = false) {
        pause_briefly();
        symbolizer_refresh(symbolizer);
    }
    return was_ready;
}

static void give(struct taker *taker, struct glimpsed_thread *thread, uint64_t time,
                 struct sample sample)
{
    uint64_t word;
    for (uint64_t at = sample.stack.start; stack_window_read(&sample.stack, at, &word);
         at += sizeof word)
        if (word % 2)
            vector_push(&taker->snapshot->words, word);
    vector_push(&taker->snapshot->words, thread->wait.object);
    sample.period = 1;
    sample.repeats = 0;
    sample.wait = &thread->wait;
    sample.kernel = (struct callchain){0};
    struct event_sink sink = pipeline_sink(taker->pipeline);
    error_destroy(sink.accept(sink.context, &(struct event){EVENT_SAMPLE, time, taker->pid,
                                                            thread->tid, .sample = sample}));
    thread->is_known = true;
    word_map_remove(&taker->wanted, (uint64_t)thread->tid);
}

/* How often the thread has got a CPU; 0 if the kernel does not count that. */
static uint64_t turns_of(pid_t pid, int32_t tid)
{
    AUTO_FREE char *name = format_string("task/%d/schedstat", tid);
    AUTO_BUFFER struct buffer text = {0};
    error_destroy(process_read_entry(pid, name, &text));
    const char *last = strrchr(buffer_text(&text), ' ');
    return last ? strtoull(last, NULL, 10) : 0;
}

/* The stack counts only if the thread has not run from before it was read until after. */
static enum blocking_state try_blocked(struct taker *taker, struct glimpsed_thread *thread)
{
    AUTO_CLOSE int file = -1;
    struct blocking before, after;
    uint64_t turns = turns_of(taker->pid, thread->tid), time = clock_now();
    enum blocking_state state = blocking_read(taker->pid, thread->tid, &file, &before);
    if (state != THREAD_BLOCKED)
        return state;
    AUTO_FREE struct sleeping_stack *stack =
        sleeping_stack_read(taker->pid, before.sp, before.pc,
                            pipeline_stack_places(taker->pipeline, taker->pid, thread->tid, 0));
    struct wait wait = {blocking_kind(taker->pid, thread->tid, &before)};
    uint64_t futex = blocking_futex(&before);
    if (futex)
        process_names_identify_futex(pipeline_names(taker->pipeline, taker->pid), futex, &wait);
    if (blocking_read(taker->pid, thread->tid, &file, &after) != THREAD_BLOCKED ||
        memcmp(&before, &after, sizeof before) != 0 || turns != turns_of(taker->pid, thread->tid) ||
        !catch_up(taker))
        return THREAD_RUNNABLE;
    thread->futex = futex;
    thread->wait = wait;
    give(taker, thread, time, sleeping_stack_sample(stack));
    return THREAD_BLOCKED;
}

static struct error *try_all_blocked(struct taker *taker)
{
    vector_each (thread, &taker->snapshot->threads) {
        if (!word_map_find(&taker->wanted, (uint64_t)thread->tid))
            continue;
        enum blocking_state state = try_blocked(taker, thread);
        if (state == THREAD_GONE)
            word_map_remove(&taker->wanted, (uint64_t)thread->tid);
        if (state == THREAD_REFUSED)
            return error_create(ERROR_SYSTEM,
                                "cannot read the stacks of process %d; use sudo, or run lisp-perf "
                                "as its user with kernel.yama.ptrace_scope=0",
                                taker->pid);
    }
    return NULL;
}

static struct error *accept_sample(void *context, const struct event *event)
{
    struct taker *taker = context;
    const union word *index = word_map_find(&taker->wanted, (uint64_t)event->tid);
    if (event->type == EVENT_SAMPLE && index)
        give(taker, &taker->snapshot->threads.items[index->number], event->time, event->sample);
    return NULL;
}

/* One that falls asleep before it gives a sample is read like the others. */
static struct error *sample_running(struct taker *taker)
{
    struct sampler_options options = {taker->pid, .frequency = FREQUENCY};
    struct sampler *sampler = NULL;
    TRY(counter_find("cpu-clock", &options.counter));
    taker->snapshot->obstacle = sampler_create(&options, &sampler);
    const struct second_stack_layout *layout =
        pipeline_stack_places(taker->pipeline, taker->pid, taker->pid, 0).layout;
    if (sampler && layout)
        sampler_copy_second_stack(sampler, layout);
    if (sampler)
        sampler_set(sampler, SAMPLING_WIDE);
    AUTO_ERROR struct error *error = NULL;
    for (uint64_t end = clock_now() + (sampler ? LONGEST_SAMPLING : LONGEST_SAMPLING / 10);
         taker->wanted.count && !error && clock_now() < end;) {
        pause_briefly();
        if (sampler) {
            uint64_t now = clock_now();
            sampler_drain(sampler);
            catch_up(taker);
            error = sampler_flush(sampler, now, &(struct event_sink){accept_sample, taker});
        }
        error = error ?: try_all_blocked(taker);
    }
    sampler_destroy(sampler);
    return TAKE(error);
}

static struct error *take(struct taker *taker)
{
    struct event_sink sink = pipeline_sink(taker->pipeline);
    TRY(error_remedy(running_describe(taker->pid, 0, &sink),
                     "run lisp-perf as the process's user, or with " READING_CAPABILITIES));
    process_names_lisp(pipeline_names(taker->pipeline, taker->pid));
    process_names_open_heap(pipeline_names(taker->pipeline, taker->pid));
    taker->deadline = clock_now() + LONGEST_PAUSE;
    catch_up(taker);
    AUTO_VECTOR pid_vector tids = {0};
    TRY(process_threads(taker->pid, &tids));
    vector_each (tid, &tids) {
        word_map_put(&taker->wanted, (uint64_t)*tid)->number = taker->snapshot->threads.count;
        vector_push(&taker->snapshot->threads, (struct glimpsed_thread){*tid});
    }
    TRY(try_all_blocked(taker));
    if (taker->wanted.count)
        TRY(sample_running(taker));
    if (!taker->wanted.count)
        error_destroy(TAKE(taker->snapshot->obstacle));
    vector_each (thread, &taker->snapshot->threads)
        if (word_map_find(&taker->wanted, (uint64_t)thread->tid))
            give(taker, thread, clock_now(), (struct sample){0});
    return NULL;
}

struct error *snapshot_take(pid_t pid, struct pipeline *pipeline, struct snapshot *snapshot)
{
    struct taker taker = {pid, pipeline, snapshot};
    struct error *error = take(&taker);
    word_map_deinit(&taker.wanted);
    return error;
}

bool snapshot_look_again(pid_t pid, struct pipeline *pipeline, const struct glimpsed_thread *thread,
                         struct wait *wait)
{
    AUTO_CLOSE int file = -1;
    struct blocking blocking;
    if (blocking_read(pid, thread->tid, &file, &blocking) != THREAD_BLOCKED ||
        blocking_futex(&blocking) != thread->futex)
        return false;
    process_names_identify_futex(pipeline_names(pipeline, pid), thread->futex, wait);
    return true;
}
