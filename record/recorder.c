#include "record/recorder.h"

#include "perf/live/running.h"
#include "perf/live/sampler.h"
#include "record/coverage.h"
#include "record/pipeline.h"
#include "record/stack_width.h"
#include "record/unseen.h"
#include "record/wall_watch.h"
#include "symbols/process_names.h"
#include "symbols/symbolizer.h"
#include "util/process.h"
#include "util/text.h"

#include <sys/resource.h>

enum {
    PRIORITY = -15, /* where allowed: so that many busy threads cannot starve us */
    FEW_PROCESSES = 8,
};

#define STEP (10 * MILLISECOND)
/* A record gets its time a little before it appears in its ring. */
#define ORDER_MARGIN MILLISECOND
/* How long samples may wait for a source of names to catch up: while sampling, and at the end. */
#define LONGEST_HOLD (2 * SECOND)
#define LONGEST_FINAL_HOLD (500 * MILLISECOND)
/* An agent is usually loaded by then. Samples that are taken in earlier are named from the heap. */
#define AGENT_HEAD_START (60 * MILLISECOND)
#define CHECK_INTERVAL (100 * MILLISECOND)

struct recorder {
    struct recorder_options options;
    struct sampler *sampler;
    struct pipeline *pipeline;
    struct wall_watch *wall; /* NULL unless the event is wall */
    struct event_sink sink;
    struct thread_selection selection;
    char *command;
    int usual_priority;
    struct stack_width width;

    uint64_t created;
    uint64_t start, end;   /* of the sampling, as planned and then as it was */
    uint64_t period_start; /* of the profile being made */
    uint64_t flushed;      /* the events up to this time have been taken in */
    uint64_t checked;      /* when we last looked whether the process has ended */
    bool has_begun, has_stopped, has_ended, has_intervals;

    uint64_t samples, lost;
    struct unseen unseen;
    uint64_t next_reading; /* of the processes' CPU time */
    struct coverage coverage;
    pid_vector descendants;
    struct word_map living_descendants; /* from a PID to its index in `descendants` */
};

static void follow_descendants(struct recorder *recorder, const struct event *event)
{
    if (event->type == EVENT_FORK && event->pid != event->fork.parent_pid) {
        word_map_put(&recorder->living_descendants, (uint64_t)event->pid)->number =
            recorder->descendants.count;
        vector_push(&recorder->descendants, event->pid);
    } else if (event->type == EVENT_EXIT && event->pid == event->tid) {
        word_map_remove(&recorder->living_descendants, (uint64_t)event->pid);
    }
}

static struct error *accept_event(void *context, const struct event *event)
{
    struct recorder *recorder = context;
    if (event->type == EVENT_LOST && event->counter != COUNTER_SAMPLES) {
        recorder->coverage.lost_bookkeeping += event->lost;
        return NULL;
    }
    if (event->type == EVENT_LOST)
        recorder->lost += event->lost;
    if (recorder->options.command)
        follow_descendants(recorder, event);
    if (event->type == EVENT_SAMPLE && event->time > recorder->end)
        return NULL;
    return recorder->sink.accept(recorder->sink.context, event);
}

static void check_target(struct recorder *recorder)
{
    recorder->checked = clock_now();
    recorder->has_ended = !process_is_running(recorder->options.pid);
}

static bool add_usage(struct usage *usage, pid_t pid)
{
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(pid, &status);
    if (gone)
        return false;
    usage->time += status.user_time + status.system_time;
    usage->system_time += status.system_time;
    return true;
}

/* Only samples of all threads' CPU time can be held against the kernel's count. */
static void read_usage(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    if (sampler_reach(recorder->sampler).sees_short_threads || recorder->wall || options->tid ||
        !recorder->has_begun || recorder->has_stopped)
        return;
    AUTO_VECTOR pid_vector processes = {0};
    sampler_processes(recorder->sampler, &processes);
    recorder->next_reading = clock_now() + CHECK_INTERVAL * (1 + processes.count / FEW_PROCESSES);
    sampler_drain(recorder->sampler);
    struct usage usage = {.counts = sampler_counts(recorder->sampler)};
    if (!add_usage(&usage, options->pid))
        return;
    vector_each (pid, &processes)
        if (*pid != options->pid)
            add_usage(&usage, *pid);
    recorder->unseen.latest = usage;
}

static void count_short_threads(struct recorder *recorder, uint64_t time)
{
    read_usage(recorder);
    if (recorder->options.counter.is_clock)
        pipeline_add_short_threads(recorder->pipeline, recorder->options.pid, time,
                                   unseen_take_periods(&recorder->unseen), recorder->unseen.period);
}

static void begin(struct recorder *recorder)
{
    uint64_t now = clock_now();
    if (recorder->end != FOREVER)
        recorder->end += now - recorder->start;
    recorder->start = recorder->period_start = now;
    recorder->has_begun = true;
    pipeline_start_timeline(recorder->pipeline, now, 0);
    sampler_set(recorder->sampler, stack_width_start(&recorder->width, now));
    if (recorder->wall)
        wall_watch_set_span(recorder->wall, recorder->start, recorder->end);
    check_target(recorder);
    read_usage(recorder);
    unseen_restart(&recorder->unseen);
}

/* LAYOUT may be NULL. */
static void copy_second_stack(struct recorder *recorder, const struct second_stack_layout *layout)
{
    if (layout)
        recorder->coverage.lack = sampler_copy_second_stack(recorder->sampler, layout)
                                      ? LACKS_NOTHING
                                  : layout->grows_up ? LACKS_ALL_CALLERS
                                                     : LACKS_CALLERS_OF_C;
}

static struct error *create_pipeline(struct recorder *recorder)
{
    const struct counter *counter = &recorder->options.counter;
    struct pipeline_options options = {
        .symbols = {.machine = MACHINE_HOST,
                    .is_live = true,
                    .is_monotonic = true,
                    .journal = recorder->options.journal},
        .launched_pid = recorder->options.has_agent ? recorder->options.pid : 0,
        .max_samples = recorder->options.max_samples,
        .is_frugal = recorder->options.is_endless,
        .selection = &recorder->selection,
    };
    if (recorder->options.tid)
        word_map_put(&recorder->selection.tids, (uint64_t)recorder->options.tid);
    TRY(pipeline_create(&options, &recorder->pipeline));
    pipeline_add_counter(recorder->pipeline, recorder->options.is_wall ? "wall" : counter->name,
                         counter->is_clock ? UNIT_NANOSECONDS : UNIT_EVENTS);
    recorder->sink = pipeline_sink(recorder->pipeline);
    if (recorder->options.is_wall) {
        recorder->wall = wall_watch_create(recorder->pipeline, recorder->options.frequency);
        recorder->sink = wall_watch_sink(recorder->wall);
    }
    return NULL;
}

static struct error *meet_running_target(struct recorder *recorder)
{
    struct symbolizer *symbolizer = pipeline_symbolizer(recorder->pipeline);
    TRY(error_remedy(running_describe(recorder->options.pid, 0, &recorder->sink),
                     "run lisp-perf as the process's user, or with " READING_CAPABILITIES));
    AUTO_VECTOR pid_vector processes = {0};
    sampler_processes(recorder->sampler, &processes);
    vector_each (pid, &processes)
        if (*pid != recorder->options.pid)
            error_destroy(running_describe(*pid, 0, &recorder->sink));
    /* A journal covers the past, so it can be read once sampling is under way. */
    struct process_names *names =
        known_process_names(symbolizer_process(symbolizer, recorder->options.pid));
    if (!names->jitdump) {
        process_names_open(names);
        symbolizer_refresh(symbolizer);
    }
    return NULL;
}

struct error *recorder_create(const struct recorder_options *options, struct recorder **out)
{
    AUTO_RECORDER struct recorder *recorder = allocate(1, sizeof *recorder);
    recorder->options = *options;
    recorder->command = options->command ? text_shell_command(options->command)
                                         : process_command_line(options->pid);
    TRY(create_pipeline(recorder));
    process_raise_own_limits();
    recorder->usual_priority = getpriority(PRIO_PROCESS, 0);
    recorder->width.has_priority =
        setpriority(PRIO_PROCESS, 0, MIN(PRIORITY, recorder->usual_priority)) == 0;
    struct sampler_options sampling = {
        .pid = options->pid,
        .counter = options->counter,
        .frequency = options->frequency,
        .glimpse = recorder->wall ? wall_watch_glimpse(recorder->wall) : (struct event_sink){0},
        .wants_children = !options->command && !options->tid,
    };
    if (options->command && !options->delay)
        sampling.on_exec = stack_width_start(&recorder->width, clock_now());
    TRY(sampler_create(&sampling, &recorder->sampler));
    if (recorder->wall)
        wall_watch_begin(recorder->wall, recorder->sampler);
    recorder->unseen = (struct unseen){sampler_period(options->frequency),
                                       sampler_reach(recorder->sampler).sees_kernel};
    if (!options->command)
        TRY(meet_running_target(recorder));
    copy_second_stack(
        recorder, options->lisp ? options->lisp->second_stacks[MACHINE_HOST]
                                : symbolizer_second_stack(pipeline_symbolizer(recorder->pipeline)));

    recorder->created = clock_now();
    recorder->start = recorder->period_start = recorder->created + options->delay;
    recorder->end = options->duration ? recorder->start + options->duration : FOREVER;
    if (!options->delay)
        begin(recorder);
    *out = TAKE(recorder);
    return NULL;
}

void recorder_destroy_indirect(struct recorder **address)
{
    struct recorder *recorder = *address;
    if (!recorder)
        return;
    sampler_destroy(recorder->sampler);
    wall_watch_destroy(recorder->wall);
    pipeline_destroy_indirect(&recorder->pipeline);
    vector_deinit(&recorder->descendants);
    word_map_deinit(&recorder->living_descendants);
    word_map_deinit(&recorder->selection.tids);
    free(recorder->command);
    free(recorder);
}

/* Takes in the events up to NOW, but holds back for up to HOLD those that cannot be named yet. */
static void take_in(struct recorder *recorder, uint64_t now, uint64_t hold)
{
    struct symbolizer *symbolizer = pipeline_symbolizer(recorder->pipeline);
    sampler_drain(recorder->sampler);
    symbolizer_refresh(symbolizer);
    bool awaits_agent = recorder->options.has_agent && now < recorder->created + AGENT_HEAD_START;
    uint64_t horizon = awaits_agent ? 0 : symbolizer_horizon(symbolizer);
    uint64_t until = MIN(now, MAX(horizon, now - hold));
    recorder->flushed = MAX(recorder->flushed, until);
    /* Only a file's reader has reasons to fail; the pipeline has none. */
    error_destroy(sampler_flush(recorder->sampler, recorder->flushed,
                                &(struct event_sink){accept_event, recorder}));
    if (recorder->wall)
        wall_watch_advance(recorder->wall, recorder->flushed, false);
    pipeline_advance(recorder->pipeline, MIN(recorder->flushed, recorder->end));
    copy_second_stack(recorder, symbolizer_second_stack(symbolizer));
    struct pipeline_progress progress = pipeline_progress(recorder->pipeline);
    recorder->samples = progress.samples;
    recorder->period_start = MAX(recorder->period_start, progress.agent_started);
    bool needs_width = progress.wants_more_stack || progress.stack_used >= NARROW_STACK;
    sampler_set(recorder->sampler,
                stack_width_choose(&recorder->width, sampler_sampling(recorder->sampler),
                                   clock_now(), needs_width,
                                   sampler_was_pressed(recorder->sampler)));
}

bool recorder_step(struct recorder *recorder, int wake)
{
    uint64_t now = clock_now();
    uint64_t next = recorder->has_begun ? recorder->end : recorder->start;
    uint64_t patience = symbolizer_patience(pipeline_symbolizer(recorder->pipeline));
    uint64_t longest = MIN(next > now ? next - now : STEP, patience);
    bool is_woken = recorder->wall ? wall_watch_wait(recorder->wall, wake, STEP, longest)
                                   : sampler_wait(recorder->sampler, wake, STEP, longest);

    now = clock_now();
    if (!recorder->has_begun && now >= recorder->start)
        begin(recorder);
    take_in(recorder, now - ORDER_MARGIN, LONGEST_HOLD);
    if (now - recorder->checked >= CHECK_INTERVAL)
        check_target(recorder);
    if (now >= recorder->next_reading)
        count_short_threads(recorder, recorder->flushed);
    return is_woken;
}

bool recorder_is_done(const struct recorder *recorder)
{
    return recorder->has_ended || recorder->has_stopped ||
           (recorder->has_begun && clock_now() >= recorder->end) ||
           (recorder->options.max_samples && recorder->samples >= recorder->options.max_samples);
}

uint64_t recorder_samples(const struct recorder *recorder)
{
    return recorder->samples;
}

void recorder_stop(struct recorder *recorder)
{
    if (recorder->has_stopped)
        return;
    sampler_set(recorder->sampler, SAMPLING_OFF);
    uint64_t now = clock_now();
    recorder->end = MIN(recorder->end, now);
    pipeline_end_timeline(recorder->pipeline, recorder->end);
    if (recorder->wall)
        wall_watch_set_span(recorder->wall, recorder->has_begun ? recorder->start : FOREVER,
                            recorder->end);
    check_target(recorder);
    read_usage(recorder);
    recorder->has_stopped = true;

    take_in(recorder, now, LONGEST_HOLD);
    while (recorder->flushed < now && !recorder->has_ended &&
           clock_now() < now + LONGEST_FINAL_HOLD) {
        sampler_wait(recorder->sampler, -1, STEP, STEP);
        take_in(recorder, now, LONGEST_HOLD);
    }
    take_in(recorder, clock_now(), 0);
    setpriority(PRIO_PROCESS, 0, recorder->usual_priority);

    /* The kernel reports a loss with the next record, and after the last there is none. */
    uint64_t lost = sampler_lost(recorder->sampler);
    pid_t pid = recorder->options.pid;
    if (lost > recorder->lost)
        error_destroy(accept_event(
            recorder, &(struct event){EVENT_LOST, now, pid, pid, .lost = lost - recorder->lost}));
    if (recorder->wall)
        wall_watch_advance(recorder->wall, recorder->flushed, true);
}

static void add_notes(struct recorder *recorder, struct profile *profile)
{
    coverage_note_losses(&recorder->coverage, recorder->has_begun, profile);
    coverage_note_sampler(recorder->sampler, profile);
    if (recorder->wall)
        wall_watch_add_notes(recorder->wall, profile);
}

struct profile *recorder_take_profile(struct recorder *recorder)
{
    uint64_t end = recorder->has_stopped ? recorder->end : recorder->flushed;
    end = MAX(end, recorder->period_start);
    count_short_threads(recorder, end);
    /* The last of several intervals must name its functions as the others did. */
    recorder->has_intervals |= !recorder->has_stopped || recorder->options.is_endless;
    struct profile *profile = recorder->has_intervals ? pipeline_take_interval(recorder->pipeline)
                                                      : pipeline_take_profile(recorder->pipeline);
    profile->command = profile_string(profile, recorder->command);
    profile->frequency = recorder->options.frequency;
    profile->duration = end - recorder->period_start;
    profile->started =
        (clock_read(CLOCK_REALTIME) - clock_now() + recorder->period_start) / MILLISECOND;
    profile->system_time = unseen_system_time(&recorder->unseen);
    add_notes(recorder, profile);
    unseen_restart(&recorder->unseen);
    recorder->period_start = end;
    pipeline_start_timeline(recorder->pipeline, end, 0);
    recorder->samples = 0;
    return profile;
}

pid_t recorder_descendant(const struct recorder *recorder, size_t index)
{
    return index < recorder->descendants.count ? recorder->descendants.items[index] : 0;
}

bool recorder_descendant_has_ended(const struct recorder *recorder, size_t index)
{
    const union word *living = word_map_find(&recorder->living_descendants,
                                             (uint64_t)recorder_descendant(recorder, index));
    return !living || living->number != index;
}
