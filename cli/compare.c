/* lisp-perf compare: runs two commands in turn, until their spread says which is the slower. */
#include "analysis/diff_gate.h"
#include "analysis/measure.h"
#include "analysis/merge.h"
#include "analysis/spread.h"
#include "cli/comparison.h"
#include "cli/launch/allocation.h"
#include "cli/message.h"
#include "cli/sampling.h"
#include "cli/signals.h"
#include "cli/trial.h"
#include "profile/copy.h"
#include "profile/label.h"
#include "util/clock.h"

#include <unistd.h>

/* After this long, there are no more than the fewest runs. */
#define PATIENCE (600 * SECOND)

enum {
    MAX_RUNS = 200,
    MIN_SAMPLES = 5,   /* in the longer command's first run */
    CLEAR_POINTS = 20, /* a narrower range for the whole is an answer */
};

/* The commands may hold secrets, which must not get into a report. */
static const char *const names[SIDE_COUNT] = {"the first command", "the second command"};

struct series {
    const struct arguments *arguments;
    uint32_t wanted;                    /* pairs; 0 to go on until they settle it */
    struct profile *merged[SIDE_COUNT]; /* of whole pairs only */
    VECTOR(struct pair) durations;
    uint64_t started;
};

static void series_deinit(struct series *series)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        profile_destroy(series->merged[side]);
    vector_deinit(&series->durations);
}

static bool is_quiet(const struct series *series)
{
    return arguments_have(series->arguments, "quiet");
}

/* Sets both profiles, unless we are asked to stop. STAGE is for people. */
static struct error *run_pair(const struct series *series, const char *stage, int first,
                              struct profile **before, struct profile **after)
{
    for (int turn = 0; turn < SIDE_COUNT && !signals_stop_requested(); turn++) {
        int side = turn ? !first : first;
        const char *command = series->arguments->operands[side];
        AUTO_FREE char *status = format_string("%s: %s", stage, command);
        TRY(error_context(trial_run(series->arguments, command, is_quiet(series) ? NULL : status,
                                    side == BEFORE ? before : after),
                          "%s, %s", names[side], stage));
    }
    /* A log has no status line. */
    if (*before && *after && !is_quiet(series) && !isatty(STDERR_FILENO))
        message("%s: %s, %s", stage,
                event_quantity(measure_event(*before)->unit, profile_total(*before).weight).text,
                event_quantity(measure_event(*after)->unit, profile_total(*after).weight).text);
    return NULL;
}

static struct error *check_length(const struct profile *before, const struct profile *after)
{
    if (MAX(profile_total(before).count, profile_total(after).count) >= MIN_SAMPLES)
        return NULL;
    return error_create(ERROR_UNSUPPORTED,
                        "the commands are too short to compare, with under %d samples a run; give "
                        "them more work or raise -F, and for commands that wait use -e wall",
                        MIN_SAMPLES);
}

/* A first run may compile, and fills the caches. */
static struct error *warm_up(const struct series *series)
{
    AUTO_PROFILE struct profile *before = NULL;
    AUTO_PROFILE struct profile *after = NULL;
    TRY(run_pair(series, "warm-up", BEFORE, &before, &after));
    return before && after ? check_length(before, after) : NULL;
}

/* Spoils RUN. */
static struct error *add_run(struct series *series, int side, struct profile *run)
{
    AUTO_FREE char *number = format_string("%zu", series->durations.count);
    profile_each_tally(tally, run) tally->labels =
        label_add(run, tally->labels, (struct label){LABEL_RUN, number});
    /* Each run has much the same to say. */
    if (series->merged[side] && series->merged[side]->notes.count)
        run->notes.count = 0;
    if (!series->merged[side]) {
        struct profile *empty = series->merged[side] = copy_description(run);
        empty->duration = empty->system_time = 0;
        vector_each (event, &empty->events)
            *event = (struct profile_event){event->name, event->unit};
    }
    return profile_merge(series->merged[side], run);
}

/* Every other pair starts with the second command, so that a trend favours neither. */
static struct error *add_pair(struct series *series)
{
    size_t number = series->durations.count + 1;
    AUTO_FREE char *stage =
        series->wanted ? format_string("run %zu of %u", number, series->wanted)
                       : format_string("run %zu of %zu to %d", number,
                                       MAX(number + number % 2, GATE_FEWEST_RUNS), GATE_MOST_RUNS);
    AUTO_PROFILE struct profile *before = NULL;
    AUTO_PROFILE struct profile *after = NULL;
    TRY(run_pair(series, stage, number % 2 ? BEFORE : AFTER, &before, &after));
    if (!before || !after)
        return NULL;
    vector_push(&series->durations,
                (struct pair){(double)before->duration, (double)after->duration});
    TRY(add_run(series, BEFORE, before));
    return add_run(series, AFTER, after);
}

static struct error *judge(const struct series *series, struct comparison *comparison)
{
    return comparison_init(comparison, series->arguments, series->merged, names,
                           (uint32_t)series->durations.count);
}

static struct error *is_enough(const struct series *series, bool *is_done)
{
    size_t count = series->durations.count;
    *is_done = count == (series->wanted ?: GATE_MOST_RUNS);
    if (series->wanted || *is_done || count < GATE_FEWEST_RUNS || count % 2)
        return NULL;
    AUTO_COMPARISON struct comparison comparison = {0};
    TRY(judge(series, &comparison));
    struct gate gate = gate_of(comparison.diff);
    /* With no limit to meet, the question is whether anything changed at all. */
    const struct change *whole = &comparison.diff->whole;
    bool is_clear = arguments_have(series->arguments, "fail-above") ||
                    gate.outcome == OUTCOME_FAILED || whole->verdict != VERDICT_NOISE ||
                    whole->high - whole->low <= CLEAR_POINTS;
    *is_done = (gate_is_settled(&gate) && is_clear) || clock_now() - series->started > PATIENCE;
    return NULL;
}

/* Time that a command spends asleep has no samples. */
static void mention_waits(const struct series *series, const struct diff *diff)
{
    if (diff->runs < 2 || strcmp(arguments_text(series->arguments, "event", "cpu"), "cpu") != 0)
        return;
    struct spread elapsed = spread_of(series->durations.items, diff->runs, 0);
    if (elapsed.low > diff->limits.threshold && diff->whole.percent < diff->limits.threshold)
        message("%s ran for %.0f%% longer without using that much more CPU time; -e wall compares "
                "waits too",
                names[AFTER], elapsed.percent);
}

static struct error *check_options(const struct arguments *arguments,
                                   destination_vector *destinations)
{
    if (!allocation_is_wanted(arguments))
        TRY(sampling_parse(arguments, &(struct recorder_options){0}));
    TRY(comparison_find_destinations(arguments, destinations));
    for (int side = 0; side < SIDE_COUNT; side++)
        TRY(destinations_spare_parts(destinations, arguments->operands[side]));
    return NULL;
}

static struct error *run_compare(const struct arguments *arguments, int *status)
{
    AUTO_VECTOR destination_vector destinations = {0};
    TRY(check_options(arguments, &destinations));
    CLEANUP(series_deinit)
    struct series series = {arguments, (uint32_t)arguments_number(arguments, "runs", 0),
                            .started = clock_now()};
    signals_catch_stop();
    TRY(warm_up(&series));
    for (bool is_done = false; !is_done && !signals_stop_requested();) {
        TRY(add_pair(&series));
        TRY(is_enough(&series, &is_done));
    }
    if (signals_stop_requested())
        message("stopped after %zu of each command's runs", series.durations.count);
    if (!series.durations.count)
        return NULL;
    AUTO_COMPARISON struct comparison comparison = {0};
    TRY(judge(&series, &comparison));
    TRY(comparison_write(&comparison, arguments, &destinations));
    mention_waits(&series, comparison.diff);
    *status = comparison_status(&comparison, arguments);
    return NULL;
}

static int compare_main(const struct arguments *arguments)
{
    int status = 0;
    status = message_failure(run_compare(arguments, &status)) ?: status;
    signals_obey_stop();
    return status;
}

static const struct option_group run_options = {
    "Runs",
    (const struct option_spec[]){
        {"runs", 0, OPTION_INTEGER, "N",
         "run each command this often, after one run to warm up (default: 6 to 30, until the "
         "answer is clear)",
         1, MAX_RUNS},
        {0},
    },
};

const struct command command_compare = {
    .name = "compare",
    .synopsis = "[OPTION...] 'BEFORE' 'AFTER'",
    .summary = "compare two commands, run in turn",
    .description =
        "Runs the shell commands BEFORE and AFTER in turn under the profiler, and compares them as "
        "\"lisp-perf diff\" does. It judges each change by the spread of the runs, and so can tell "
        "a slower program from a slower machine.\n\n"
        "The commands get no input. Their output is shown only if one fails, which ends the "
        "comparison with status 1. Ctrl-C ends it with a report of the runs so far.",
    .groups = {&run_options, &sampling_options, &comparison_output_options,
               &comparison_limit_options, &filter_options},
    .fewest_operands = 2,
    .most_operands = 2,
    .main = compare_main,
};
