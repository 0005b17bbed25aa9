/* lisp-perf annotate: one function's source and machine code, with the samples beside them. */
#include "analysis/lookup.h"
#include "cli/destination.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/perf_input.h"
#include "profile/excerpt.h"
#include "report/annotation_listing.h"
#include "util/output_file.h"

static const struct option_group annotate_options = {
    "Options",
    (const struct option_spec[]){
        {"all", 0, OPTION_FLAG, NULL, "leave out no line, instruction or copy of the function"},
        {"source", 0, OPTION_PATH, "FILE", "read the source from FILE, if it has moved"},
        {0},
    },
};

static struct error *annotate(const struct arguments *arguments)
{
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(input_read(arguments, arguments->operands[0], false, &profile));
    status_clear();
    vector_each (note, &profile->notes)
        message("%s", *note);
    const char *name;
    TRY(lookup_function(profile, arguments->operands[1], &name));

    struct output_file output;
    TRY(output_file_open(&output, "-"));
    struct annotation_options options = {
        .source = arguments_text(arguments, "source", NULL),
        .shows_all = arguments_have(arguments, "all"),
        .colour = destination_wants_colour(output.stream),
    };
    excerpts_follow(profile, name, options.source);
    annotation_write(profile, name, &options, output.stream);
    return output_file_commit(&output);
}

const struct command command_annotate = {
    .name = "annotate",
    .synopsis = "[OPTION...] FILE FUNCTION",
    .summary = "show one function's source lines and instructions with their samples",
    .description =
        "FILE is a saved profile or perf.data. Type FUNCTION as you would in Lisp: "
        "my-app:compute, MY-APP::COMPUTE or just compute.\n\n"
        "Beside each line and instruction stand the samples that fell there (self) and those in "
        "what it calls (callees). A saved profile holds the machine code of its hottest functions, "
        "so the process and its binaries may be gone; only the source text is read now.",
    .groups = {&annotate_options, &perf_input_options},
    .fewest_operands = 2,
    .most_operands = 2,
    .perform = annotate,
};
