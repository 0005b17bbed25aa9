/* lisp-perf dump: what each thread of a running process is doing now. */
#include "cli/destination.h"
#include "cli/filters.h"
#include "cli/message.h"
#include "cli/target.h"
#include "record/dumper.h"
#include "report/dump_report.h"
#include "util/output_file.h"
#include "util/process.h"

static const char *format_choice(size_t index)
{
    return index == 0 ? "text" : index == 1 ? "json" : NULL;
}

static const struct option_group dump_options = {
    "Options",
    (const struct option_spec[]){
        {"format", 'f', OPTION_TEXT, "FORMAT", "text (the default) or json",
         .choice = format_choice},
        OWN_OPTION,
        NAMES_OPTION,
        {0},
    },
};

static struct error *dump_threads(const struct arguments *arguments)
{
    const char *format = arguments_text(arguments, "format", "text");
    bool is_json = strcmp(format, "json") == 0;
    if (!is_json && strcmp(format, "text") != 0)
        return error_create(ERROR_USAGE, "dump writes text or json, not \"%s\"", format);
    TRY(filters_check(arguments));
    pid_t pid;
    TRY(target_parse(arguments->operands[0], &pid));
    process_raise_own_limits();
    CLEANUP(dump_deinit) struct dump dump = {0};
    TRY(dumper_take(pid, &dump));
    filters_assign_owners(arguments, dump.profile);

    CLEANUP(output_file_discard) struct output_file file;
    TRY(output_file_open(&file, "-"));
    const struct format_options options = {
        .colour = destination_wants_colour(file.stream),
        .short_names = filters_want_short_names(arguments, !is_json),
    };
    (is_json ? dump_write_json : dump_write_text)(&dump, &options, file.stream);
    TRY(output_file_commit(&file));
    vector_each (note, &dump.profile->notes)
        message("%s", *note);
    return NULL;
}

const struct command command_dump = {
    .name = "dump",
    .synopsis = "[OPTION...] PID",
    .summary = "show what each thread of a running process is doing now",
    .description =
        "Prints each thread's name, what it waits for, the locks that it holds and its stack. Like "
        "threads are shown once. A cycle of waits for locks gets a line that starts \"Deadlock:\", "
        "and a thread that sits in the debugger or in ldb is named. The process is neither stopped "
        "nor asked, so this works when it no longer answers.",
    .groups = {&dump_options},
    .fewest_operands = 1,
    .most_operands = 1,
    .perform = dump_threads,
};
