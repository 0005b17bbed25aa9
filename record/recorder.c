#include "record/recorder.h"

#include "perf/live/running.h"
#include "perf/live/sampler.h"
#include "perf/live/wall.h"
#include "record/pipeline.h"
#include "symbols/process_names.h"
#include "symbols/symbolizer.h"
#include "util/process.h"
#include "util/text.h"

#include <sys/resource.h>

enum {
    DEFAULT_FREQUENCY = 999,
    STEP_MILLISECONDS = 10,
    NOTABLE_THREADS = 100,
    PRIORITY = -15, /* where allowed: so that many busy threads cannot starve us */
};

/* A record gets its time a little before it appears in its ring. */
#define ORDER_MARGIN MILLISECOND
/* How long samples may wait for a source of names to catch up: while recording, and at the end. */
#define LONGEST_HOLD (2 * SECOND)
#define LONGEST_FINAL_HOLD (500 * MILLISECOND)
/* An agent is usually loaded by then. Samples that are taken in earlier are named from the heap. */
#define AGENT_HEAD_START (60 * MILLISECOND)
#define CHECK_INTERVAL (100 * MILLISECOND)
/* How long the stack copies stay wide after they were last needed. It doubles with each relapse. */
#define FIRST_WIDE_HOLD (100 * MILLISECOND)
#define LONGEST_WIDE_HOLD (10 * SECOND)

static const char *event_choice(size_t index)
{
    static const char *const usual[] = {"cpu",           "wall",         "alloc",
                                        "cycles",        "instructions", "cache-misses",
                                        "branch-misses", "page-faults"};
    return index < COUNT_OF(usual) ? usual[index] : NULL;
}

const struct option_group record_options = {
    "Recording",
    (const struct option_spec[]){
        {"frequency", 'F', OPTION_INTEGER, "HZ", "samples per second in each thread (999)", 1, 1e6},
        {"event", 'e', OPTION_TEXT, "EVENT",
         "what to measure: cpu (the default), wall, alloc, or an event of perf, such as cycles or "
         "page-faults",
         .choice = event_choice},
        {"delay", 0, OPTION_NUMBER, "SECONDS", "start sampling after this long", 0, 1e9},
        {"duration", 0, OPTION_NUMBER, "SECONDS", "stop sampling after this long", 0.001, 1e9},
        {0},
    },
};

struct recorder {
    struct recorder_target target;
    struct sampler *sampler;
    struct pipeline *pipeline;
    struct wall *wall; /* NULL unless the event is wall */
    struct event_sink sink;
    char *command;
    uint32_t frequency;
    uint64_t max_samples;
    int usual_priority;
    bool has_priority;

    uint64_t created;
    uint64_t start, end;   /* of the sampling, as planned and then as it was */
    uint64_t period_start; /* of the profile being made */
    uint64_t flushed;      /* the events up to this time have been taken in */
    uint64_t checked;      /* when we last looked whether the process has ended */
    uint64_t wide_until, wide_hold;
    bool has_begun, has_stopped, has_ended;

    uint64_t samples, ended_threads;
    uint64_t lost, lost_bookkeeping;
    uint64_t system_time, system_time_taken; /* the target's own count: latest, and passed on */
    uint64_t user_time, user_time_at_start;  /* likewise */
    uint64_t sampled_time;                   /* in the profiles so far, if the counter is a clock */
    pid_vector descendants;
};

static bool is_wall(const struct arguments *arguments)
{
    return strcmp(arguments_text(arguments, "event", ""), "wall") == 0;
}

static struct error *find_counter(const struct arguments *arguments, struct counter *counter)
{
    const char *name = arguments_text(arguments, "event", "cpu");
    if (strcmp(name, "alloc") == 0)
        return error_create(ERROR_USAGE,
                            "-e alloc needs our code in the Lisp; start SBCL with \"lisp-perf run "
                            "-e alloc\", or use (lisp-perf:with-profiling (:event :alloc) ...)");
    return counter_find(strcmp(name, "cpu") == 0 || is_wall(arguments) ? "cpu-clock" : name,
                        counter);
}

struct error *recorder_check(const struct arguments *arguments)
{
    struct counter counter;
    return find_counter(arguments, &counter);
}

static struct error *accept_event(void *context, const struct event *event)
{
    struct recorder *recorder = context;
    if (event->type == EVENT_LOST && event->counter != COUNTER_SAMPLES) {
        /* Mappings may be among the lost records, so look at those that are there now. */
        recorder->lost_bookkeeping += event->lost;
        error_destroy(running_describe(event->pid, event->time, &recorder->sink));
        return NULL;
    }
    if (event->type == EVENT_LOST)
        recorder->lost += event->lost;
    recorder->ended_threads += event->type == EVENT_EXIT;
    if (event->type == EVENT_FORK && event->pid != event->fork.parent_pid &&
        recorder->target.has_agent)
        vector_push(&recorder->descendants, event->pid);
    if (event->type == EVENT_SAMPLE && event->time > recorder->end)
        return NULL;
    return recorder->sink.accept(recorder->sink.context, event);
}

static void raise_limits(void)
{
    const int resources[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}

static void check_target(struct recorder *recorder)
{
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(recorder->target.pid, &status);
    recorder->checked = clock_now();
    if (!gone && !recorder->has_stopped) {
        recorder->system_time = status.system_time;
        recorder->user_time = status.user_time;
    }
    if (!gone && !status.is_zombie)
        return;
    /* A main thread that has ended is a zombie while the others go on. */
    AUTO_VECTOR pid_vector threads = {0};
    error_destroy(process_threads(recorder->target.pid, &threads));
    recorder->has_ended = threads.count <= 1;
}

/* Wide samples fill the rings in some 60 ms, and without priority we may wait longer for a CPU. */
static enum sampling first_sampling(const struct recorder *recorder)
{
    return recorder->has_priority ? SAMPLING_WIDE : SAMPLING_NARROW;
}

static void begin(struct recorder *recorder)
{
    uint64_t now = clock_now();
    if (recorder->end != FOREVER)
        recorder->end += now - recorder->start;
    recorder->start = recorder->period_start = now;
    recorder->has_begun = true;
    recorder->wide_hold = FIRST_WIDE_HOLD;
    recorder->wide_until = recorder->has_priority ? now + FIRST_WIDE_HOLD : 0;
    sampler_set(recorder->sampler, first_sampling(recorder));
    if (recorder->wall)
        wall_set_span(recorder->wall, recorder->start, recorder->end);
    check_target(recorder);
    recorder->system_time_taken = recorder->system_time;
    recorder->user_time_at_start = recorder->user_time;
}

static uint64_t nanoseconds_option(const struct arguments *arguments, const char *name)
{
    return (uint64_t)(arguments_number(arguments, name, 0) * (double)SECOND);
}

static struct error *create_pipeline(struct recorder *recorder, const struct arguments *arguments,
                                     const struct counter *counter)
{
    struct pipeline_options options = {
        .machine = MACHINE_HOST,
        .symbols = {.is_live = true,
                    .is_monotonic = true,
                    .journal = arguments_text(arguments, "journal", NULL)},
        .launched_pid = recorder->target.has_agent ? recorder->target.pid : 0,
        .max_samples = recorder->max_samples,
        .is_frugal = recorder->target.is_endless,
    };
    TRY(pipeline_create(&options, &recorder->pipeline));
    pipeline_add_counter(recorder->pipeline, is_wall(arguments) ? "wall" : counter->name,
                         counter->is_clock ? UNIT_NANOSECONDS : UNIT_EVENTS);
    recorder->sink = pipeline_sink(recorder->pipeline);
    if (is_wall(arguments)) {
        recorder->wall = wall_create(SECOND / recorder->frequency, recorder->sink);
        recorder->sink = wall_sink(recorder->wall);
    }
    return NULL;
}

static struct error *meet_running_target(struct recorder *recorder)
{
    struct symbolizer *symbolizer = pipeline_symbolizer(recorder->pipeline);
    TRY(error_remedy(running_describe(recorder->target.pid, 0, &recorder->sink),
                     "run lisp-perf as the process's user, or with CAP_SYS_PTRACE"));
    /* A journal covers the past, so it can be read once sampling is under way. */
    struct process_names *names = image_names(symbolizer_image(symbolizer, recorder->target.pid));
    if (!names->jitdump) {
        process_names_open(names);
        symbolizer_refresh(symbolizer);
    }
    return NULL;
}

static char *command_of(const struct arguments *arguments, const struct recorder_target *target)
{
    return target->is_launched ? text_shell_command(arguments->operands)
                               : process_command_line(target->pid);
}

struct error *recorder_create(const struct arguments *arguments,
                              const struct recorder_target *target, struct recorder **out)
{
    AUTO_RECORDER struct recorder *recorder = allocate(1, sizeof *recorder);
    recorder->target = *target;
    recorder->command = command_of(arguments, target);
    recorder->frequency = (uint32_t)arguments_number(arguments, "frequency", DEFAULT_FREQUENCY);
    recorder->max_samples = (uint64_t)arguments_number(arguments, "max-samples", 0);
    uint64_t delay = nanoseconds_option(arguments, "delay");
    uint64_t duration = nanoseconds_option(arguments, "duration");

    struct sampler_options options = {
        .pid = target->pid,
        .frequency = recorder->frequency,
        .wants_switches = is_wall(arguments),
    };
    TRY(find_counter(arguments, &options.counter));
    TRY(create_pipeline(recorder, arguments, &options.counter));
    raise_limits();
    recorder->usual_priority = getpriority(PRIO_PROCESS, 0);
    recorder->has_priority =
        setpriority(PRIO_PROCESS, 0, MIN(PRIORITY, recorder->usual_priority)) == 0;
    options.on_exec = target->is_launched && !delay ? first_sampling(recorder) : SAMPLING_OFF;
    TRY(sampler_create(&options, &recorder->sampler));
    if (!target->is_launched)
        TRY(meet_running_target(recorder));

    recorder->created = clock_now();
    recorder->start = recorder->period_start = recorder->created + delay;
    recorder->end = duration ? recorder->start + duration : FOREVER;
    if (!delay)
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
    wall_destroy(recorder->wall);
    pipeline_destroy_indirect(&recorder->pipeline);
    vector_deinit(&recorder->descendants);
    free(recorder->command);
    free(recorder);
}

/* Wide copies of the stack cost time and room in the rings, so they last only while needed. */
static void choose_width(struct recorder *recorder, const struct pipeline_progress *progress,
                         bool is_pressed)
{
    enum sampling sampling = sampler_sampling(recorder->sampler);
    uint64_t now = clock_now();
    bool is_needed = progress->wants_more_stack || progress->stack_used >= NARROW_STACK;
    if (is_needed && sampling == SAMPLING_NARROW)
        recorder->wide_hold = MIN(2 * recorder->wide_hold, LONGEST_WIDE_HOLD);
    if (is_needed)
        recorder->wide_until = now + recorder->wide_hold;
    else if (is_pressed && !recorder->has_priority)
        recorder->wide_until = 0;
    if (sampling != SAMPLING_OFF)
        sampler_set(recorder->sampler, now < recorder->wide_until && (is_needed || !is_pressed)
                                           ? SAMPLING_WIDE
                                           : SAMPLING_NARROW);
}

/* Takes in the events up to NOW, but holds back for up to HOLD those that cannot be named yet. */
static void take_in(struct recorder *recorder, uint64_t now, uint64_t hold)
{
    struct symbolizer *symbolizer = pipeline_symbolizer(recorder->pipeline);
    bool is_pressed = sampler_drain(recorder->sampler);
    symbolizer_refresh(symbolizer);
    bool awaits_agent = recorder->target.has_agent && now < recorder->created + AGENT_HEAD_START;
    uint64_t horizon = awaits_agent ? 0 : symbolizer_horizon(symbolizer);
    uint64_t until = MIN(now, MAX(horizon, now - hold));
    recorder->flushed = MAX(recorder->flushed, until);
    /* Only a file's reader has reasons to fail; the pipeline has none. */
    error_destroy(sampler_flush(recorder->sampler, recorder->flushed,
                                &(struct event_sink){accept_event, recorder}));
    if (recorder->wall)
        error_destroy(wall_advance(recorder->wall, recorder->flushed, !hold));
    struct pipeline_progress progress = pipeline_progress(recorder->pipeline);
    recorder->samples = progress.samples;
    recorder->period_start = MAX(recorder->period_start, progress.agent_started);
    choose_width(recorder, &progress, is_pressed);
}

bool recorder_step(struct recorder *recorder, int wake)
{
    uint64_t now = clock_now();
    uint64_t next = recorder->has_begun ? recorder->end : recorder->start;
    uint64_t milliseconds = next > now ? (next - now) / MILLISECOND + 1 : STEP_MILLISECONDS;
    bool is_woken =
        sampler_wait(recorder->sampler, wake, (int)MIN(milliseconds, STEP_MILLISECONDS));

    now = clock_now();
    if (!recorder->has_begun && now >= recorder->start)
        begin(recorder);
    if (recorder->wall)
        wall_observe(recorder->wall);
    take_in(recorder, now - ORDER_MARGIN, LONGEST_HOLD);
    if (now - recorder->checked >= CHECK_INTERVAL)
        check_target(recorder);
    return is_woken;
}

bool recorder_is_done(const struct recorder *recorder)
{
    return recorder->has_ended || recorder->has_stopped ||
           (recorder->has_begun && clock_now() >= recorder->end) ||
           (recorder->max_samples && recorder->samples >= recorder->max_samples);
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
    if (recorder->wall)
        wall_set_span(recorder->wall, recorder->has_begun ? recorder->start : FOREVER,
                      recorder->end);
    check_target(recorder);
    recorder->has_stopped = true;

    take_in(recorder, now, LONGEST_HOLD);
    while (recorder->flushed < now && !recorder->has_ended &&
           clock_now() < now + LONGEST_FINAL_HOLD) {
        sampler_wait(recorder->sampler, -1, STEP_MILLISECONDS);
        take_in(recorder, now, LONGEST_HOLD);
    }
    take_in(recorder, clock_now(), 0);
    setpriority(PRIO_PROCESS, 0, recorder->usual_priority);

    /* The kernel reports a loss with the next record, and after the last there is none. */
    uint64_t lost = sampler_lost(recorder->sampler);
    pid_t pid = recorder->target.pid;
    if (lost > recorder->lost)
        error_destroy(accept_event(
            recorder, &(struct event){EVENT_LOST, now, pid, pid, .lost = lost - recorder->lost}));
}

static const char *reason_for_no_samples(const struct recorder *recorder, uint64_t duration)
{
    if (!recorder->has_begun)
        return "the recording ended before --delay had passed; shorten the delay";
    if (duration < 100 * (SECOND / recorder->frequency))
        return "the run was too short for this rate; give it more work, or raise -F";
    return "the program was asleep or waiting, or the event did not occur; -e wall shows where "
           "it waits";
}

/* Each thread's clock starts at zero, so one that ends within a period is never sampled. */
static void note_unsampled_time(struct recorder *recorder, struct profile *profile)
{
    if (recorder->wall || !recorder->has_begun || profile->events.items[0].unit != UNIT_NANOSECONDS)
        return;
    recorder->sampled_time += profile_total(profile).weight;
    uint64_t period = SECOND / recorder->frequency;
    uint64_t used = recorder->user_time - recorder->user_time_at_start;
    if (recorder->has_stopped && recorder->ended_threads >= NOTABLE_THREADS &&
        used >= NOTABLE_THREADS * period && recorder->sampled_time < used / 4 * 3)
        profile_note(profile,
                     "the samples cover at most %.0f%% of the CPU time, since a thread gets none "
                     "until it has run for %.3g ms; raise -F, or let threads live longer",
                     100.0 * (double)recorder->sampled_time / (double)used,
                     (double)period / MILLISECOND);
}

static void add_notes(struct recorder *recorder, struct profile *profile)
{
    if (!profile->tallies.count)
        profile_note(profile, "no samples: %s", reason_for_no_samples(recorder, profile->duration));
    note_unsampled_time(recorder, profile);
    if (profile->events.items[0].lost)
        profile_note(profile, "samples were lost because we could not keep up; lower -F, or raise "
                              "\"ulimit -l\" for larger buffers");
    if (recorder->lost_bookkeeping)
        profile_note(
            profile,
            "%s records about mappings and threads were lost; the mappings were read again "
            "from /proc",
            text_grouped(recorder->lost_bookkeeping).text);
    if (recorder->wall && wall_was_refused(recorder->wall))
        profile_note(profile,
                     "the stacks of sleeping threads could not be read, and are [unknown]; "
                     "that needs kernel.yama.ptrace_scope=0, or sudo");
    recorder->lost_bookkeeping = 0;
}

struct profile *recorder_take_profile(struct recorder *recorder)
{
    struct profile *profile = pipeline_take_profile(recorder->pipeline);
    uint64_t end = recorder->has_stopped ? recorder->end : recorder->flushed;
    end = MAX(end, recorder->period_start);
    profile->command = profile_string(profile, recorder->command);
    profile->frequency = recorder->frequency;
    profile->duration = end - recorder->period_start;
    profile->started =
        (clock_read(CLOCK_REALTIME) - clock_now() + recorder->period_start) / MILLISECOND;
    if (!sampler_sees_kernel(recorder->sampler) && !recorder->wall && recorder->has_begun)
        profile->system_time = recorder->system_time - recorder->system_time_taken;
    add_notes(recorder, profile);
    recorder->system_time_taken = recorder->system_time;
    recorder->period_start = end;
    recorder->samples = 0;
    return profile;
}

pid_t recorder_descendant(const struct recorder *recorder, size_t index)
{
    return index < recorder->descendants.count ? recorder->descendants.items[index] : 0;
}
