/* lisp-perf diff: what changed between two profiles, and a gate for CI. */
#include "analysis/measure.h"
#include "cli/comparison.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/perf_input.h"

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

static struct error *run_diff(const struct arguments *arguments, int *status)
{
    AUTO_VECTOR destination_vector destinations = {0};
    TRY(comparison_find_destinations(arguments, &destinations));
    AUTO_PROFILE struct profile *before = NULL;
    AUTO_PROFILE struct profile *after = NULL;
    TRY(read_sides(arguments, &before, &after));
    event_match_scales(before, after);
    AUTO_FREE char *first = name_of_side(arguments, BEFORE);
    AUTO_FREE char *second = name_of_side(arguments, AFTER);
    AUTO_COMPARISON struct comparison comparison = {0};
    TRY(comparison_init(&comparison, arguments, (struct profile *const[]){before, after},
                        (const char *const[]){first, second}, 1));
    TRY(comparison_write(&comparison, arguments, &destinations));
    *status = comparison_status(&comparison, arguments);
    return NULL;
}

static int diff_main(const struct arguments *arguments)
{
    int status = 0;
    return message_failure(run_diff(arguments, &status)) ?: status;
}

const struct command command_diff = {
    .name = "diff",
    .synopsis = "[OPTION...] BEFORE [AFTER]",
    .summary = "compare two profiles",
    .description =
        "Matches the functions of two profiles by name, and shows how the own time of "
        "each changed: its time with what it calls in libraries and the Lisp. BEFORE and AFTER are "
        "any files that \"lisp-perf report\" reads, of runs "
        "that did the same work. A file alone is folded stacks with two columns of counts, as "
        "difffolded.pl writes.\n\n"
        "A change is flagged unless it is within noise or under the thresholds. Two runs cannot "
        "tell a slower machine from a slower program. Where that decides --fail-above, the exit "
        "status is 3: use \"lisp-perf compare\". The html output has both profiles in the viewer.",
    .groups = {&comparison_output_options, &comparison_limit_options, &filter_options,
               &perf_input_options, &folded_input_options},
    .fewest_operands = 1,
    .most_operands = 2,
    .main = diff_main,
};
