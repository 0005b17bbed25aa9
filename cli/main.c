#include "config.h"

#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/message.h"
#include "cli/signals.h"
#include "util/file.h"

#include <string.h>
#include <unistd.h>

extern const struct command command_run, command_attach, command_report, command_diff,
    command_compare, command_annotate, command_top, command_dump, command_heap, command_exec,
    command_map, command_inject, command_doctor, command_mcp, command_outline, command_locate,
    command_manual;

static command_table commands = {
    &command_run,    &command_attach,  &command_report,
    &command_diff,   &command_compare, &command_annotate,
    &command_top,    &command_dump,    &command_heap,
    &command_exec,   &command_map,     &command_inject,
    &command_doctor, &command_mcp,     &command_outline,
    &command_locate, &command_manual,  NULL,
};

static int failure_status = EXIT_FAILED;

static void die_of_exhaustion(void)
{
    static const char text[] = "lisp-perf: out of memory; raise the limit (ulimit -v), or use a "
                               "smaller input\n";
    file_write_all(STDERR_FILENO, text, sizeof text - 1);
    _exit(failure_status);
}

static const struct command *find_command(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static int run_command(const struct command *command, int count, char **words)
{
    if (command->ends_as_command)
        failure_status = EXIT_WRAPPER_FAILED;
    CLEANUP(arguments_deinit)
    struct arguments arguments = {.command = command, .commands = commands};
    struct error *error = arguments_parse(&arguments, count, words);
    if (error) {
        message_failure(error_remedy(error, "see \"lisp-perf %s --help\"", command->name));
        return command->ends_as_command ? EXIT_WRAPPER_FAILED : EXIT_USAGE;
    }
    if (!arguments_have(&arguments, "help"))
        return command->main ? command->main(&arguments)
                             : message_failure(command->perform(&arguments));
    help_command(stdout, command);
    return 0;
}

int main(int count, char **words)
{
    memory_on_exhaustion(die_of_exhaustion);
    signals_init();
    if (count < 2) {
        help_overview(stderr, commands);
        return EXIT_USAGE;
    }
    if (strcmp(words[1], "--version") == 0) {
        puts(PACKAGE_STRING);
        return 0;
    }
    bool wants_help = strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0 ||
                      strcmp(words[1], "help") == 0;
    if (wants_help && count == 2) {
        help_overview(stdout, commands);
        return 0;
    }
    const char *name = words[wants_help ? 2 : 1];
    const struct command *command = find_command(name);
    if (!command) {
        message("there is no command \"%s\"; see \"lisp-perf --help\"", name);
        return EXIT_USAGE;
    }
    if (!wants_help)
        return run_command(command, count - 1, words + 1);
    help_command(stdout, command);
    return 0;
}
