/* lisp-perf manual: the man page, the Markdown reference and the shells' completions. */
#include "cli/arguments.h"
#include "cli/manual/writers.h"

#include <errno.h>
#include <string.h>

static const struct {
    const char *name;
    void (*write)(FILE *out, command_table commands);
} kinds[] = {
    {"man", manual_write_man},       {"markdown", manual_write_markdown},
    {"bash", completion_write_bash}, {"zsh", completion_write_zsh},
    {"fish", completion_write_fish},
};

static struct error *print_manual(const struct arguments *arguments)
{
    const char *kind = arguments->operands[0];
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].name, kind) != 0)
            continue;
        kinds[i].write(stdout, arguments->commands);
        bool failed = fflush(stdout) != 0 || ferror(stdout);
        return failed && errno != EPIPE ? error_system(errno, "cannot write the manual") : NULL;
    }
    return error_create(ERROR_USAGE,
                        "there is no manual \"%s\"; choose man, markdown, bash, zsh or fish", kind);
}

const struct command command_manual = {
    .name = "manual",
    .synopsis = "man|markdown|bash|zsh|fish",
    .summary = "print the man page, or a shell's completions",
    .description = "Prints all commands and options as a man page or as Markdown, or a script that "
                   "completes them in a shell. \"make install\" installs the man page and the "
                   "scripts.",
    .fewest_operands = 1,
    .most_operands = 1,
    .perform = print_manual,
};
