#include "record/snapshot.h"

#include "perf/live/running.h"
#include "perf/live/sampler.h"
#include "perf/live/sleeping_stack.h"
#include "util/file.h"
#include "util/process.h"

/* For a collection to end, and for each running thread to get a CPU. */
#define LONGEST_PAUSE (300 * MILLISECOND)
#define LONGEST_SAMPLING (300 * MILLISECOND)
#define STEP (2 * MILLISECOND)

enum { FREQUENCY = 2000, SAMPLES_PASSED_OVER = 6, LOOKS_AT_AN_OWNER = 3 };

struct taker {
    pid_t pid;
    struct pipeline *pipeline;
    struct snapshot *snapshot;
    struct word_map wanted; /* from a thread's ID to its index */
    uint64_t deadline;      /* for collections to end */
    bool is_choosy, is_last_try;
};

void snapshot_deinit(struct snapshot *snapshot)
{
    vector_deinit(&snapshot->threads);
    vector_deinit(&snapshot->words);
    error_destroy(TAKE(snapshot->obstacle));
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
        clock_sleep(STEP);
        symbolizer_refresh(symbolizer);
    }
    return was_ready;
}

/* A collection hides what a thread was waiting for, so that is left for a later try. */
static void give(struct taker *taker, struct glimpsed_thread *thread,
                 struct glimpsed_thread glimpse, struct sample sample)
{
    sample.period = 1;
    sample.repeats = 0;
    sample.wait = &glimpse.wait;
    sample.kernel = (struct callchain){0};
    const struct event event = {EVENT_SAMPLE, glimpse.time, taker->pid, thread->tid,
                                .sample = sample};
    if (!taker->is_last_try && pipeline_is_interrupted(taker->pipeline, &event))
        return;
    uint64_t word;
    for (uint64_t at = sample.stack.start; stack_window_read(&sample.stack, at, &word);
         at += sizeof word)
        if (word % 2)
            vector_push(&taker->snapshot->words, word);
    vector_push(&taker->snapshot->words, glimpse.wait.object);
    struct event_sink sink = pipeline_sink(taker->pipeline);
    error_destroy(sink.accept(sink.context, &event));
    glimpse.tid = thread->tid;
    glimpse.is_known = true;
    glimpse.has_stack = sample.registers;
    *thread = glimpse;
    word_map_remove(&taker->wanted, (uint64_t)thread->tid);
}

static uint64_t turns_of(pid_t pid, int32_t tid)
{
    AUTO_FREE char *name = format_string("task/%d/schedstat", tid);
    AUTO_BUFFER struct buffer text = {0};
    error_destroy(process_read_entry(pid, name, &text));
    const char *last = strrchr(buffer_text(&text), ' ');
    return last ? strtoull(last, NULL, 10) : 0;
}

static enum blocking_state read_stillness(pid_t pid, int32_t tid, struct stillness *stillness)
{
    AUTO_CLOSE int file = -1;
    stillness->turns = turns_of(pid, tid);
    return blocking_read(pid, tid, &file, &stillness->blocking);
}

static bool has_run(pid_t pid, int32_t tid, const struct stillness *since)
{
    AUTO_CLOSE int file = -1;
    struct blocking blocking;
    return blocking_read(pid, tid, &file, &blocking) != THREAD_BLOCKED ||
           memcmp(&blocking, &since->blocking, sizeof blocking) != 0 ||
           turns_of(pid, tid) != since->turns;
}

/* The stack counts only if the thread has not run from before it was read until after. */
static enum blocking_state try_blocked(struct taker *taker, struct glimpsed_thread *thread)
{
    struct stillness before;
    uint64_t time = clock_now();
    enum blocking_state state = read_stillness(taker->pid, thread->tid, &before);
    if (state != THREAD_BLOCKED)
        return state;
    AUTO_FREE struct sleeping_stack *stack =
        sleeping_stack_read(taker->pid, before.blocking.sp, before.blocking.pc,
                            pipeline_stack_places(taker->pipeline, taker->pid, thread->tid, 0));
    struct wait wait = blocking_wait(taker->pid, thread->tid, &before.blocking, NULL);
    uint64_t futex = blocking_futex(&before.blocking);
    if (futex)
        process_names_identify_futex(pipeline_names(taker->pipeline, taker->pid), futex, &wait);
    if (has_run(taker->pid, thread->tid, &before) || !catch_up(taker))
        return THREAD_RUNNABLE;
    give(taker, thread, (struct glimpsed_thread){.time = time, .wait = wait, .stillness = before},
         sleeping_stack_sample(stack));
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

/* A signal wakes a waiter for a moment, so at first one sample does not make a thread running. */
static struct error *accept_sample(void *context, const struct event *event)
{
    struct taker *taker = context;
    const union word *index = word_map_find(&taker->wanted, (uint64_t)event->tid);
    if (event->type != EVENT_SAMPLE || !index)
        return NULL;
    struct glimpsed_thread *thread = &taker->snapshot->threads.items[index->number];
    if (thread->samples++ >= SAMPLES_PASSED_OVER || !taker->is_choosy)
        give(taker, thread, (struct glimpsed_thread){.time = event->time}, event->sample);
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
    uint64_t start = clock_now(), length = sampler ? LONGEST_SAMPLING : LONGEST_SAMPLING / 10;
    while (taker->wanted.count && !error && !taker->is_last_try) {
        clock_sleep(STEP);
        uint64_t now = clock_now();
        taker->is_choosy = now - start < length / 2;
        taker->is_last_try = now - start >= length;
        if (sampler) {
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
            give(taker, thread, (struct glimpsed_thread){.time = clock_now()}, (struct sample){0});
    return NULL;
}

struct error *snapshot_take(pid_t pid, struct pipeline *pipeline, struct snapshot *snapshot)
{
    struct taker taker = {pid, pipeline, snapshot};
    struct error *error = take(&taker);
    word_map_deinit(&taker.wanted);
    return error;
}

bool snapshot_wait_together(pid_t pid, struct pipeline *pipeline,
                            const struct glimpsed_thread *const *threads, size_t count)
{
    AUTO_FREE struct stillness *since = allocate(count, sizeof *since);
    for (size_t i = 0; i < count; i++)
        if (read_stillness(pid, threads[i]->tid, &since[i]) != THREAD_BLOCKED ||
            blocking_futex(&since[i].blocking) != threads[i]->wait.futex)
            return false;
    for (size_t i = 0; i < count; i++) {
        struct wait wait = {0};
        process_names_identify_futex(pipeline_names(pipeline, pid), threads[i]->wait.futex, &wait);
        if (wait.owner != threads[i]->wait.owner)
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (has_run(pid, threads[i]->tid, &since[i]))
            return false;
    return true;
}

/* The thread may have woken meanwhile, as for a collection, but it is blocked where it was. */
static bool holds_in_place(pid_t pid, struct pipeline *pipeline,
                           const struct glimpsed_thread *owner, const struct wait *lock)
{
    const struct blocking *place = &owner->stillness.blocking;
    for (int look = 0; place->sp && look < LOOKS_AT_AN_OWNER; look++, clock_sleep(STEP)) {
        struct stillness now;
        if (read_stillness(pid, owner->tid, &now) != THREAD_BLOCKED ||
            now.blocking.sp != place->sp || now.blocking.pc != place->pc ||
            now.blocking.arguments[0] != place->arguments[0])
            continue;
        struct wait found = {0};
        process_names_identify_futex(pipeline_names(pipeline, pid), lock->futex, &found);
        if (found.kind == WAIT_LOCK && !has_run(pid, owner->tid, &now))
            return found.owner == lock->owner;
    }
    return false;
}

/* To let go of a lock wakes one of those that wait for it. */
static bool kept_others_waiting(pid_t pid, const struct snapshot *snapshot,
                                const struct glimpsed_thread *owner, const struct wait *lock)
{
    bool was_awaited = false;
    vector_each (thread, &snapshot->threads) {
        if (thread->wait.object != lock->object)
            continue;
        if (thread->wait.owner != lock->owner || has_run(pid, thread->tid, &thread->stillness))
            return false;
        was_awaited |= thread->time < owner->time;
    }
    return was_awaited;
}

bool snapshot_was_held(pid_t pid, struct pipeline *pipeline, const struct snapshot *snapshot,
                       const struct glimpsed_thread *owner, const struct wait *lock)
{
    /* A wait on a condition lets go of the lock that its frame shows. */
    return !owner->has_stack ||
           (owner->wait.kind != WAIT_CONDITION && pipeline_saw_held(pipeline, pid, lock)) ||
           kept_others_waiting(pid, snapshot, owner, lock) ||
           holds_in_place(pid, pipeline, owner, lock);
}
