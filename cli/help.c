#include "cli/help.h"

#include <string.h>

enum { WIDTH = 80, HELP_COLUMN = 28 };

/* Prints TEXT from COLUMN on, with further lines indented by INDENT. Newlines are kept. */
static void print_wrapped(FILE *out, const char *text, int column, int indent)
{
    for (bool at_start = true; *text;) {
        if (*text == '\n') {
            fputc(*text++, out);
            column = 0;
            at_start = true;
            continue;
        }
        int length = (int)strcspn(text, " \n");
        if (!at_start && column + 1 + length > WIDTH) {
            fprintf(out, "\n%*s", indent, "");
            column = indent;
            at_start = true;
        }
        column += fprintf(out, "%s%.*s", at_start ? "" : " ", length, text);
        at_start = false;
        text += length + (text[length] == ' ');
    }
    fputc('\n', out);
}

static void print_option(FILE *out, const struct option_spec *spec)
{
    int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");
    column += fprintf(out, "--%s", spec->name);
    if (spec->type != OPTION_FLAG)
        column += fprintf(out, " %s", spec->value);
    if (column >= HELP_COLUMN - 1) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    print_wrapped(out, spec->help, HELP_COLUMN, HELP_COLUMN);
}

void help_overview(FILE *out, command_table commands)
{
    fputs("Usage: lisp-perf COMMAND [OPTION...] [ARGUMENT...]\n\n"
          "A sampling profiler for Common Lisp on Linux. Start with:\n"
          "  lisp-perf run -- sbcl --script program.lisp\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\n\"lisp-perf COMMAND --help\" describes a command; --version prints the version.\n",
          out);
}

void help_command(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: lisp-perf %s %s\n\n", command->name, command->synopsis);
    print_wrapped(out, command->description, 0, 0);
    for (const struct option_group *const *group = command->groups; *group; group++) {
        fprintf(out, "\n%s:\n", (*group)->title);
        for (const struct option_spec *spec = (*group)->options; spec->name; spec++)
            print_option(out, spec);
    }
}
