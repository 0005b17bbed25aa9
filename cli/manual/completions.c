/* Completions for bash, zsh and fish. Names of commands, options and choices need no quoting. */
#include "cli/manual/writers.h"

#include <string.h>

typedef void option_writer(FILE *out, const struct command *command,
                           const struct option_spec *spec);

static void write_options(FILE *out, const struct command *command, option_writer *write)
{
    static const struct option_spec help = {"help", .help = "describe this command"};
    for (const struct option_group *const *group = command->groups; *group; group++)
        for (const struct option_spec *spec = (*group)->options; spec->name; spec++)
            write(out, command, spec);
    write(out, command, &help);
}

static void write_choices(FILE *out, const struct option_spec *spec)
{
    for (size_t i = 0; spec->choice && spec->choice(i); i++)
        fprintf(out, "%s%s", i ? " " : "", spec->choice(i));
}

/* Writes TEXT for use between single quotes, with a backslash before each of SPECIAL. */
static void write_quoted(FILE *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void write_bash_name(FILE *out, const struct command *command,
                            const struct option_spec *spec)
{
    (void)command;
    fprintf(out, " --%s", spec->name);
}

static void write_bash_value(FILE *out, const struct command *command,
                             const struct option_spec *spec)
{
    if (spec->type == OPTION_FLAG)
        return;
    fprintf(out, "    %s,--%s", command->name, spec->name);
    if (spec->letter)
        fprintf(out, " | %s,-%c", command->name, spec->letter);
    if (spec->type == OPTION_PATH) {
        fputs(") return ;;\n", out);
        return;
    }
    fputs(") words='", out);
    write_choices(out, spec);
    fputs("'; compopt +o default 2>/dev/null ;;\n", out);
}

void completion_write_bash(FILE *out, command_table commands)
{
    fputs("# bash completion for lisp-perf. With no reply, bash completes a file's name.\n"
          "_lisp_perf() {\n"
          "    local words i\n"
          "    COMPREPLY=()\n"
          "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
          "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
          "        ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- \"$2\")\n"
          "        return\n"
          "    done\n"
          "    case ${COMP_WORDS[1]},$3 in\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        write_options(out, *command, write_bash_value);
    fputs("    *) case $COMP_CWORD,${COMP_WORDS[1]},$2 in\n        1,*) words='--help --version",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, " %s", (*command)->name);
    fputs("' ;;\n", out);
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(out, "        *,%s,-*) words='", (*command)->name);
        write_options(out, *command, write_bash_name);
        fputs("' ;;\n", out);
    }
    fputs("        esac ;;\n    esac\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"${words-}\" -- \"$2\")\n"
          "}\ncomplete -o default -F _lisp_perf lisp-perf\n",
          out);
}

/* Ends an option's word for _arguments: its help, and what its value is. */
static void write_zsh_meaning(FILE *out, const struct option_spec *spec)
{
    fputc('[', out);
    write_quoted(out, spec->help, "\\[]:");
    fputc(']', out);
    if (spec->type != OPTION_FLAG) {
        fputc(':', out);
        write_quoted(out, spec->value, "\\:");
        fputs(spec->type == OPTION_PATH ? ":_files" : ":(", out);
        write_choices(out, spec);
        fputs(spec->type == OPTION_PATH ? "" : ")", out);
    }
    fputs("' \\\n", out);
}

static void write_zsh_option(FILE *out, const struct command *command,
                             const struct option_spec *spec)
{
    (void)command;
    bool has_value = spec->type != OPTION_FLAG;
    fprintf(out, "    '*--%s%s", spec->name, has_value ? "=" : "");
    write_zsh_meaning(out, spec);
    if (!spec->letter)
        return;
    fprintf(out, "    '*-%c%s", spec->letter, has_value ? "+" : "");
    write_zsh_meaning(out, spec);
}

void completion_write_zsh(FILE *out, command_table commands)
{
    fputs("#compdef lisp-perf\nif ((CURRENT == 2)); then\n    local -a choices=(\n", out);
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(out, "        '%s:", (*command)->name);
        write_quoted(out, (*command)->summary, "\\");
        fputs("'\n", out);
    }
    fputs("    )\n    _describe command choices\n    return\nfi\n"
          "shift words\n((CURRENT--))\ncase $words[1] in\n",
          out);
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(out, "%s) _arguments -S \\\n", (*command)->name);
        write_options(out, *command, write_zsh_option);
        fprintf(out, "    '%s' ;;\n",
                (*command)->takes_command ? "*:::command:_normal" : "*:file:_files");
    }
    fputs("esac\n", out);
}

static void write_fish_description(FILE *out, const char *text)
{
    fputs(" -d '", out);
    write_quoted(out, text, "\\");
    fputs("'\n", out);
}

static void write_fish_option(FILE *out, const struct command *command,
                              const struct option_spec *spec)
{
    fprintf(out, "complete -c lisp-perf -n '__lisp_perf_in %s' -l %s", command->name, spec->name);
    if (spec->letter)
        fprintf(out, " -s %c", spec->letter);
    if (spec->type != OPTION_FLAG)
        fputs(spec->type == OPTION_PATH ? " -r" : " -x", out);
    if (spec->choice) {
        fputs(" -a '", out);
        write_choices(out, spec);
        fputc('\'', out);
    }
    write_fish_description(out, spec->help);
}

void completion_write_fish(FILE *out, command_table commands)
{
    fputs("function __lisp_perf_in\n"
          "    set -l words (commandline -opc)\n"
          "    test \"$words[2]\" = $argv[1]\n"
          "end\n",
          out);
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(out, "complete -c lisp-perf -n __fish_use_subcommand -f -a %s", (*command)->name);
        write_fish_description(out, (*command)->summary);
        write_options(out, *command, write_fish_option);
    }
}
