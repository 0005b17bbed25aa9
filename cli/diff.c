/* lisp-perf diff: what changed between two profiles, and a gate for CI. */
#include "analysis/measure.h"
#include "cli/destination.h"
#include "cli/filters.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/perf_input.h"
#include "report/diff_report.h"
#include "util/output_file.h"

#include <math.h>

#define DEFAULT_MIN_PERCENT 0.1

static const struct diff_format {
    const char *name;
    void (*write)(const struct diff *diff, const struct format_options *options, FILE *out);
} diff_formats[] = {
    {"flat", diff_write_text}, {"html", diff_write_page}, {"json", diff_write_json}};

static const char *format_choice(size_t index)
{
    return index < COUNT_OF(diff_formats) ? diff_formats[index].name : NULL;
}

static const struct diff_format *diff_format_of(const struct destination *destination)
{
    for (size_t i = 0; i < COUNT_OF(diff_formats); i++)
        if (strcmp(diff_formats[i].name, destination->format->name) == 0)
            return &diff_formats[i];
    return NULL;
}

static struct error *find_destinations(const struct arguments *arguments,
                                       destination_vector *destinations)
{
    TRY(destinations_find(arguments, arguments_have(arguments, "open") ? "diff.html" : "-",
                          destinations));
    vector_each (destination, destinations)
        if (!diff_format_of(destination))
            return error_create(ERROR_USAGE, "diff writes flat (.txt), html and json, not %s",
                                destination->format->name);
    return NULL;
}

static struct error *read_sides(const struct arguments *arguments, struct profile **before,
                                struct profile **after)
{
    if (arguments->operand_count == 1)
        return input_read_columns(arguments, arguments->operands[0], before, after);
    TRY(input_read(arguments, arguments->operands[BEFORE], false, before));
    return input_read(arguments, arguments->operands[AFTER], false, after);
}

static char *name_of_side(const struct arguments *arguments, int side)
{
    if (arguments->operand_count == 1)
        return format_string("%s, column %d", arguments->operands[0], side + 1);
    return copy_string(arguments->operands[side]);
}

/* NAMES must outlive *DIFF. */
static struct error *compare(const struct arguments *arguments, const char *const names[SIDE_COUNT],
                             struct diff **diff)
{
    AUTO_PROFILE struct profile *before = NULL;
    AUTO_PROFILE struct profile *after = NULL;
    TRY(read_sides(arguments, &before, &after));
    event_match_scales(before, after);
    AUTO_FILTERED struct filtered first = {0};
    AUTO_FILTERED struct filtered second = {0};
    TRY(error_context(filters_apply(arguments, before, &first), "%s", names[BEFORE]));
    TRY(error_context(filters_apply(arguments, after, &second), "%s", names[AFTER]));
    const struct profile *const profiles[SIDE_COUNT] = {first.shaped, second.shaped};
    for (int side = 0; side < SIDE_COUNT; side++)
        vector_each (note, &profiles[side]->notes)
            message("%s: %s", names[side], *note);

    struct diff_limits limits = DIFF_DEFAULT_LIMITS;
    limits.threshold = fmin(limits.threshold, arguments_number(arguments, "fail-above", INFINITY));
    limits.threshold = arguments_number(arguments, "threshold", limits.threshold);
    limits.floor = arguments_number(arguments, "floor", limits.floor);
    limits.drift = arguments_number(arguments, "drift", limits.drift);
    return error_context(diff_create(profiles, names, limits, diff), "cannot compare");
}

static struct error *write_one(const struct arguments *arguments, const struct diff *diff,
                               const struct destination *destination)
{
    CLEANUP(output_file_discard) struct output_file file;
    TRY(output_file_open(&file, destination->path));
    const struct format_options options = {
        .colour = destination_wants_colour(file.stream),
        .min_percent = arguments_number(arguments, "min-percent", DEFAULT_MIN_PERCENT),
        .min_count = (uint64_t)arguments_number(arguments, "min-count", 0),
    };
    diff_format_of(destination)->write(diff, &options, file.stream);
    return output_file_commit(&file);
}

static bool fails(const struct change *change, const char *name, double limit)
{
    if (!change || change->verdict != VERDICT_MORE || change->percent <= limit)
        return false;
    if (isinf(change->percent))
        message("%s is new, which passes --fail-above %g", name, limit);
    else
        message("%s grew by %.1f%%, which passes --fail-above %g", name, change->percent, limit);
    return true;
}

static bool fails_gate(const struct diff *diff, double limit)
{
    bool failed = false;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        failed |= fails(row->flagged, row->name, limit);
    }
    if (failed || fails(&diff->whole, "the whole profile", limit))
        return true;
    double measured = change_measured_percent(&diff->whole);
    if (measured > limit)
        message("the whole profile grew by %.1f%%, which is put down to drift or noise; on a "
                "steady machine, use --drift 0",
                measured);
    return false;
}

static struct error *run_diff(const struct arguments *arguments, bool *failed)
{
    AUTO_VECTOR destination_vector destinations = {0};
    TRY(find_destinations(arguments, &destinations));
    AUTO_FREE char *before = name_of_side(arguments, BEFORE);
    AUTO_FREE char *after = name_of_side(arguments, AFTER);
    AUTO_DIFF struct diff *diff = NULL;
    TRY(compare(arguments, (const char *const[]){before, after}, &diff));
    vector_each (destination, &destinations)
        TRY(write_one(arguments, diff, destination));
    destinations_announce(arguments, &destinations);
    *failed = arguments_have(arguments, "fail-above") &&
              fails_gate(diff, arguments_number(arguments, "fail-above", 0));
    return NULL;
}

static int diff_main(const struct arguments *arguments)
{
    bool failed = false;
    int status = message_failure(run_diff(arguments, &failed));
    return failed ? EXIT_FAILED : status;
}

static const struct option_spec output_specs[] = {
    {"output", 'o', OPTION_PATH, "FILE",
     "write this .txt, .html or .json file (may be repeated; default: -, standard output)"},
    {"format", 'f', OPTION_TEXT, "FORMAT", "flat, html or json", .choice = format_choice},
    {"open", 0, OPTION_FLAG, NULL, "show the result in a browser (default file: diff.html)"},
    {"quiet", 'q', OPTION_FLAG, NULL, "do not name the files written"},
    {0},
};

static const struct option_spec limit_specs[] = {
    {"fail-above", 0, OPTION_NUMBER, "PERCENT",
     "exit with 1 if a flagged function, or the whole, grew by more than this", 0, 1e6},
    {"threshold", 0, OPTION_NUMBER, "PERCENT",
     "flag no change that is a smaller part of the function (default: 20, or --fail-above if that "
     "is lower)",
     0, 1e6},
    {"floor", 0, OPTION_NUMBER, "PERCENT",
     "flag no change that is a smaller part of the whole profile (default: 2)", 0, 100},
    {"drift", 0, OPTION_NUMBER, "PERCENT",
     "up to this, put a change that is common to most functions down to the machine (default: 25)",
     0, 1e6},
    {0},
};

const struct command command_diff = {
    .name = "diff",
    .synopsis = "[OPTION...] BEFORE [AFTER]",
    .summary = "compare two profiles",
    .description =
        "Matches the functions of two profiles by name, and shows how the time and the share of "
        "each changed. BEFORE and AFTER are any files that \"lisp-perf report\" reads, of runs "
        "that did the same work. A file alone is folded stacks with two columns of counts, as "
        "difffolded.pl writes.\n\n"
        "A change is flagged unless it is within sampling noise or under the thresholds. The html "
        "output adds differential flame graphs.",
    .groups = {&(const struct option_group){"Output", output_specs},
               &(const struct option_group){"Thresholds", limit_specs}, &filter_options,
               &perf_input_options, &folded_input_options},
    .fewest_operands = 1,
    .most_operands = 2,
    .main = diff_main,
};
