/* lisp-perf report: any input, in any format. */
#include "analysis/measure.h"
#include "analysis/merge.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/perf_input.h"

#include <errno.h>

static struct error *read_all(const struct arguments *arguments, char *const *paths,
                              bool keeps_all_events, struct profile **profile)
{
    TRY(input_read(arguments, *paths, keeps_all_events, profile));
    while (*++paths) {
        AUTO_PROFILE struct profile *next = NULL;
        TRY(input_read(arguments, *paths, keeps_all_events, &next));
        event_match_scales(*profile, next);
        TRY(error_context(profile_merge(*profile, next), "cannot merge %s", *paths));
    }
    return NULL;
}

static struct error *report(const struct arguments *arguments)
{
    char *const *paths =
        arguments->operand_count ? arguments->operands : (char *const[]){"perf.data", NULL};
    AUTO_OUTPUTS struct outputs *outputs = NULL;
    TRY(outputs_create(arguments, &outputs));
    for (char *const *path = paths; *path; path++)
        TRY(outputs_check_input(outputs, *path));

    AUTO_PROFILE struct profile *profile = NULL;
    struct error *error = read_all(arguments, paths, outputs_read_back(outputs), &profile);
    if (error && error->number == ENOENT && !arguments->operand_count)
        return error_remedy(error, "name a profile to read, or make one with \"lisp-perf run\"");
    return error ? error : outputs_write(outputs, profile, false);
}

const struct command command_report = {
    .name = "report",
    .synopsis = "[OPTION...] [FILE...]",
    .summary = "turn perf.data or a saved profile into a report",
    .description =
        "Reads each FILE, which it knows by its content: perf.data, a profile saved as json or "
        "html, folded stacks, the text of \"perf script\", pprof or speedscope, each also under "
        "gzip. The default is perf.data, and - is standard input. Several files "
        "of one event are merged.\n\n"
        "The report goes to profile.html unless -o or -f says otherwise. The summary goes to "
        "standard error.",
    .groups = {&output_options, &filter_options, &perf_input_options, &folded_input_options},
    .most_operands = ANY_NUMBER,
    .perform = report,
};
