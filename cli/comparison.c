#include "cli/comparison.h"

#include "analysis/diff_gate.h"
#include "analysis/measure.h"
#include "cli/message.h"
#include "html/compared.h"
#include "report/diff_report.h"
#include "util/output_file.h"

#include <math.h>
#include <unistd.h>

#define DEFAULT_MIN_PERCENT 0.1

typedef void diff_writer(const struct diff *diff, const struct format_options *options, FILE *out);

static const struct diff_format {
    const char *name;
    diff_writer *write;
} diff_formats[] = {
    {"flat", diff_write_text}, {"html", compared_write_page}, {"json", diff_write_json}};

static const char *format_choice(size_t index)
{
    return index < COUNT_OF(diff_formats) ? diff_formats[index].name : NULL;
}

static const struct option_spec output_specs[] = {
    {"output", 'o', OPTION_PATH, "FILE",
     "write this .txt, .html or .json file (may be repeated; default: -, standard output)"},
    {"format", 'f', OPTION_TEXT, "FORMAT", "flat, html or json", .choice = format_choice},
    {"all", 0, OPTION_FLAG, NULL, "on a terminal too, list the functions that are not flagged"},
    {"flagged", 0, OPTION_FLAG, NULL, "in a pipe or a .txt file too, list only those that are"},
    {"label", 0, OPTION_TEXT, "NAME", "what to call BEFORE; given again, what to call AFTER"},
    {"open", 0, OPTION_FLAG, NULL, "show the result in a browser (default file: diff.html)"},
    {"quiet", 'q', OPTION_FLAG, NULL, "show no progress, and do not name the files written"},
    {0},
};

static const struct option_spec limit_specs[] = {
    {"fail-above", 0, OPTION_NUMBER, "PERCENT",
     "exit with 1 if a flagged function, or the whole, grew by more than this; with 3 if the runs "
     "cannot tell",
     0, 1e6},
    {"threshold", 0, OPTION_NUMBER, "PERCENT",
     "flag no change that is a smaller part of the function (default: 20, or 1 for censuses, or "
     "--fail-above if that is lower)",
     0, 1e6},
    {"floor", 0, OPTION_NUMBER, "PERCENT",
     "flag no change that is a smaller part of the whole profile (default: 2, or 0.2 for censuses)",
     0, 100},
    {"drift", 0, OPTION_NUMBER, "PERCENT",
     "with one run a side, a change up to this that is common to most functions may be the "
     "machine's (default: 60)",
     0, 1e6},
    {0},
};

const struct option_group comparison_output_options = {"Output", output_specs};
const struct option_group comparison_limit_options = {"Thresholds", limit_specs};

static diff_writer *writer_of(const struct destination *destination)
{
    for (size_t i = 0; i < COUNT_OF(diff_formats); i++)
        if (strcmp(diff_formats[i].name, destination->format->name) == 0)
            return diff_formats[i].write;
    return NULL;
}

struct error *comparison_find_destinations(const struct arguments *arguments,
                                           destination_vector *destinations)
{
    TRY(filters_check(arguments));
    TRY(destinations_find(arguments, arguments_have(arguments, "open") ? "diff.html" : "-",
                          destinations));
    vector_each (destination, destinations)
        if (!writer_of(destination))
            return error_create(ERROR_USAGE, "%s writes flat (.txt), html and json, not %s",
                                arguments->command->name, destination->format->name);
    return NULL;
}

static struct diff_limits limits_of(const struct arguments *arguments,
                                    const struct profile *profile)
{
    struct diff_limits limits =
        measure_is_census(profile) ? DIFF_CENSUS_LIMITS : DIFF_DEFAULT_LIMITS;
    limits.threshold = fmin(limits.threshold, arguments_number(arguments, "fail-above", INFINITY));
    limits.threshold = arguments_number(arguments, "threshold", limits.threshold);
    limits.floor = arguments_number(arguments, "floor", limits.floor);
    limits.drift = arguments_number(arguments, "drift", limits.drift);
    limits.allowed = arguments_number(arguments, "fail-above", limits.threshold);
    return limits;
}

struct error *comparison_init(struct comparison *comparison, const struct arguments *arguments,
                              struct profile *const profiles[SIDE_COUNT],
                              const char *const names[SIDE_COUNT], uint32_t runs)
{
    const struct profile *shaped[SIDE_COUNT];
    const char *labels[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++) {
        labels[side] = arguments_nth(arguments, "label", (size_t)side) ?: names[side];
        TRY(error_context(filters_apply(arguments, profiles[side], &comparison->sides[side]), "%s",
                          labels[side]));
        shaped[side] = comparison->sides[side].shaped;
    }
    const struct diff_options options = {
        .limits = limits_of(arguments, shaped[BEFORE]),
        .runs = runs,
        .by_self = arguments_have(arguments, "invert") || arguments_have(arguments, "offsets"),
    };
    return error_context(diff_create(shaped, labels, &options, &comparison->diff),
                         "cannot compare");
}

void comparison_deinit(struct comparison *comparison)
{
    diff_destroy_indirect(&comparison->diff);
    for (int side = 0; side < SIDE_COUNT; side++)
        filtered_deinit(&comparison->sides[side]);
}

static bool asks_for_all_rows(const struct arguments *arguments)
{
    return arguments_have(arguments, "all") || arguments_have(arguments, "by") ||
           arguments_have(arguments, "min-percent") || arguments_have(arguments, "min-count");
}

static struct error *write_one(const struct arguments *arguments, const struct diff *diff,
                               const struct destination *destination)
{
    CLEANUP(output_file_discard) struct output_file file;
    TRY(output_file_open(&file, destination->path));
    diff_writer *writer = writer_of(destination);
    bool is_on_terminal = writer == diff_write_text && isatty(fileno(file.stream));
    bool is_page = strcmp(destination->format->name, "html") == 0;
    const struct format_options options = {
        .colour = destination_wants_colour(file.stream),
        .short_names = filters_want_short_names(arguments, is_on_terminal || is_page),
        .min_percent = arguments_number(arguments, "min-percent", DEFAULT_MIN_PERCENT),
        .min_count = (uint64_t)arguments_number(arguments, "min-count", 0),
    };
    bool is_brief =
        arguments_have(arguments, "flagged") || (is_on_terminal && !asks_for_all_rows(arguments));
    if (is_brief && writer == diff_write_text)
        writer = diff_write_brief;
    writer(diff, &options, file.stream);
    return output_file_commit(&file);
}

struct error *comparison_write(const struct comparison *comparison,
                               const struct arguments *arguments,
                               const destination_vector *destinations)
{
    const struct diff *diff = comparison->diff;
    status_clear();
    for (int side = 0; side < SIDE_COUNT; side++)
        vector_each (note, &diff->inputs[side]->notes)
            message("%s: %s", diff->names[side], *note);
    vector_each (destination, destinations)
        TRY(write_one(arguments, diff, destination));
    destinations_announce(arguments, destinations);
    return NULL;
}

static void report_growth(const struct diff *diff, const char *name, const struct change *change)
{
    if (isinf(change->percent))
        message("%s is new work, which is more than --fail-above %g allows", name,
                diff->limits.allowed);
    else
        message("%s grew by %.1f%%, which is more than --fail-above %g allows", name,
                change->percent, diff->limits.allowed);
}

int comparison_status(const struct comparison *comparison, const struct arguments *arguments)
{
    const struct diff *diff = comparison->diff;
    struct gate gate = gate_of(diff);
    if (!arguments_have(arguments, "fail-above") || gate.outcome == OUTCOME_PASSED)
        return 0;
    if (gate.outcome == OUTCOME_UNSURE) {
        message("cannot tell whether --fail-above %g is met; use %s", diff->limits.allowed,
                diff->runs > 1 ? "more --runs, or more work in each"
                               : "\"lisp-perf compare\", or --drift 0 on a steady machine");
        return EXIT_UNSURE;
    }
    bool has_named = false;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        if (gate_judge_row(&gate, row) != OUTCOME_FAILED)
            continue;
        bool is_short = filters_want_short_names(arguments, isatty(STDERR_FILENO));
        report_growth(diff, is_short ? row->short_name : row->name, row->flagged);
        has_named = true;
    }
    if (!has_named)
        report_growth(diff, "the whole profile", &diff->whole);
    return EXIT_FAILED;
}
