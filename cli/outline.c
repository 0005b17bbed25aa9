/* lisp-perf outline: a profile for an editor to show. */
#include "report/outline.h"
#include "cli/filters.h"
#include "cli/input.h"
#include "cli/message.h"
#include "util/output_file.h"

#define DEFAULT_MIN_PERCENT 0.1

static const struct option_group outline_options = {
    "Options",
    (const struct option_spec[]){
        OWN_OPTION,
        {"min-percent", 0, OPTION_NUMBER, "PERCENT",
         "leave out the calls and lines that have a smaller share (0.1)", 0, 100},
        {0},
    },
};

static struct error *outline(const struct arguments *arguments)
{
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(input_read(arguments, arguments->operands[0], false, &profile));
    status_clear();
    filters_assign_owners(arguments, profile);
    const struct format_options options = {
        .short_names = true,
        .min_percent = arguments_number(arguments, "min-percent", DEFAULT_MIN_PERCENT),
    };
    CLEANUP(output_file_discard) struct output_file output;
    TRY(output_file_open(&output, "-"));
    TRY(outline_write(profile, &options, output.stream));
    return output_file_commit(&output);
}

const struct command command_outline = {
    .name = "outline",
    .synopsis = "[OPTION...] FILE",
    .summary = "for editors: print a profile's summary, trees and hot lines as JSON",
    .description = "FILE is any that \"lisp-perf report\" reads. The result is what the Emacs "
                   "library shows: the summary, the call tree, that tree inverted, each function's "
                   "hottest line, and the share of each line.",
    .groups = {&outline_options},
    .fewest_operands = 1,
    .most_operands = 1,
    .perform = outline,
};
