/* The reference, as a man page and as Markdown. */
#include "config.h"

#include "cli/manual/writers.h"

#include <string.h>

static const char introduction[] =
    "lisp-perf is a sampling profiler for Common Lisp on Linux. It names Lisp and foreign frames "
    "in "
    "one stack, and writes an HTML page, text reports, flame graphs and other tools' formats.\n\n"
    "Summaries and messages go to standard error. The exit status is 0 for success, 1 for a "
    "failure and 2 for a usage error, unless a command says otherwise.";

static void write_roff(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        bool starts_line = at == text || at[-1] == '\n';
        if (starts_line && (*at == '.' || *at == '\''))
            fputs("\\&", out);
        if (starts_line && *at == '\n')
            fputs(".PP\n", out);
        else if (*at == '\\')
            fputs("\\e", out);
        else if (*at == '-')
            fputs("\\-", out);
        else
            fputc(*at, out);
    }
}

static void write_man_option(FILE *out, const struct option_spec *spec)
{
    fputs(".TP\n", out);
    if (spec->letter)
        fprintf(out, "\\fB\\-%c\\fR, ", spec->letter);
    fputs("\\fB\\-\\-", out);
    write_roff(out, spec->name);
    if (spec->type != OPTION_FLAG)
        fprintf(out, " \\fI%s", spec->value);
    fputs("\\fR\n", out);
    write_roff(out, spec->help);
    fputc('\n', out);
}

static void write_man_command(FILE *out, const struct command *command)
{
    fprintf(out, ".SS %s\n.B lisp\\-perf %s\n", command->name, command->name);
    write_roff(out, command->synopsis);
    fputs("\n.PP\n", out);
    write_roff(out, command->description);
    fputc('\n', out);
    for (const struct option_group *const *group = command->groups; *group; group++) {
        fprintf(out, ".PP\n%s:\n", (*group)->title);
        for (const struct option_spec *spec = (*group)->options; spec->name; spec++)
            write_man_option(out, spec);
    }
}

void manual_write_man(FILE *out, command_table commands)
{
    fputs(".TH LISP-PERF 1 \"\" \"" PACKAGE_STRING "\" \"User Commands\"\n.nh\n.ad l\n"
          ".SH NAME\nlisp\\-perf \\- a sampling profiler for Common Lisp\n"
          ".SH SYNOPSIS\n.B lisp\\-perf\nCOMMAND [OPTION...] [ARGUMENT...]\n.SH DESCRIPTION\n",
          out);
    write_roff(out, introduction);
    fputc('\n', out);
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(out, ".TP 12\n.B %s\n", (*command)->name);
        write_roff(out, (*command)->summary);
        fputc('\n', out);
    }
    fputs(".SH COMMANDS\n", out);
    for (const struct command *const *command = commands; *command; command++)
        write_man_command(out, *command);
    fputs(".SH SEE ALSO\n.BR perf (1),\n.BR perf_event_open (2),\n.BR sbcl (1)\n", out);
}

static void write_markdown(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\`*_<[|$", *text))
            fputc('\\', out);
        fputc(*text, out);
    }
}

static void write_markdown_group(FILE *out, const struct option_group *group)
{
    fprintf(out, "\n| %s | |\n|---|---|\n", group->title);
    for (const struct option_spec *spec = group->options; spec->name; spec++) {
        fputs("| ", out);
        if (spec->letter)
            fprintf(out, "`-%c`, ", spec->letter);
        fprintf(out, "`--%s", spec->name);
        if (spec->type != OPTION_FLAG)
            fprintf(out, " %s", spec->value);
        fputs("` | ", out);
        write_markdown(out, spec->help);
        fputs(" |\n", out);
    }
}

void manual_write_markdown(FILE *out, command_table commands)
{
    fputs("# Commands\n\n<!-- Made by: lisp-perf manual markdown > docs/commands.md -->\n\n", out);
    write_markdown(out, introduction);
    fputs("\n\n| command | |\n|---|---|\n", out);
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(out, "| [`%s`](#%s) | ", (*command)->name, (*command)->name);
        write_markdown(out, (*command)->summary);
        fputs(" |\n", out);
    }
    for (const struct command *const *at = commands; *at; at++) {
        const struct command *command = *at;
        fprintf(out, "\n## %s\n\n    lisp-perf %s %s\n\n", command->name, command->name,
                command->synopsis);
        write_markdown(out, command->description);
        fputc('\n', out);
        for (const struct option_group *const *group = command->groups; *group; group++)
            write_markdown_group(out, *group);
    }
}
