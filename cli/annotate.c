/* lisp-perf annotate: one function's source and machine code, with the samples beside them. */
#include "cli/destination.h"
#include "cli/filters.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/perf_input.h"
#include "report/annotation_listing.h"
#include "util/output_file.h"

#include <unistd.h>

static const struct option_group annotate_options = {
    "Options",
    (const struct option_spec[]){
        {"source-only", 0, OPTION_FLAG, NULL,
         "show no instructions, and a function's local functions in its own lines"},
        {"all", 0, OPTION_FLAG, NULL, "leave out no line, instruction or copy of the function"},
        {"source", 0, OPTION_PATH, "FILE", "read the source from FILE, if it has moved"},
        OWN_OPTION,
        NAMES_OPTION,
        {0},
    },
};

static struct error *annotate(const struct arguments *arguments)
{
    TRY(filters_check(arguments));
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(input_read(arguments, arguments->operands[0], false, &profile));
    status_clear();
    filters_assign_owners(arguments, profile);
    vector_each (note, &profile->notes)
        message("%s", *note);

    CLEANUP(output_file_discard) struct output_file output;
    TRY(output_file_open(&output, "-"));
    struct annotation_options options = {
        .source = arguments_text(arguments, "source", NULL),
        .shows_all = arguments_have(arguments, "all"),
        .source_only = arguments_have(arguments, "source-only"),
        .short_names = filters_want_short_names(arguments, isatty(STDOUT_FILENO)),
        .colour = destination_wants_colour(output.stream),
    };
    TRY(annotation_write(profile, arguments->operands[1], &options, output.stream));
    return output_file_commit(&output);
}

const struct command command_annotate = {
    .name = "annotate",
    .synopsis = "[OPTION...] FILE [FUNCTION]",
    .summary = "show one function's source lines and instructions with their samples",
    .description =
        "FILE is a saved profile or perf.data. Type FUNCTION as you would in Lisp, such as "
        "my-app:compute or just compute, or as the summary shows it, such as 'APP::AREA (SQUARE)' "
        "or orders.lisp:27. Without one, it is the function that the summary names first.\n\n"
        "Beside each line and instruction stand the samples that fell there (self) and those in "
        "what it calls (callees). A saved profile holds the machine code of its hottest functions, "
        "so the process and its binaries may be gone; only the source text is read now.",
    .groups = {&annotate_options, &perf_input_options},
    .fewest_operands = 1,
    .most_operands = 2,
    .perform = annotate,
};
