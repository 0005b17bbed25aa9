#include "cli/arguments.h"

#include "util/clock.h"
#include "util/hash.h"
#include "util/text.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

enum { OPERAND = 1, FIRST_CODE_WITHOUT_LETTER = 256 };

static const struct option_spec help_option = {"help", 'h', OPTION_FLAG};

/* A command's options, as getopt_long takes them. */
struct syntax {
    struct buffer letters;
    VECTOR(struct option) names;
    struct word_map specs; /* by the code that getopt_long returns */
};

static void syntax_add(struct syntax *syntax, const struct option_spec *spec)
{
    bool has_value = spec->type != OPTION_FLAG;
    int code = spec->letter ?: FIRST_CODE_WITHOUT_LETTER + (int)syntax->names.count;
    if (spec->letter)
        buffer_printf(&syntax->letters, "%c%s", spec->letter, has_value ? ":" : "");
    vector_push(&syntax->names, (struct option){spec->name, has_value, NULL, code});
    word_map_put(&syntax->specs, code)->pointer = (void *)spec;
}

static struct syntax syntax_of(const struct command *command)
{
    struct syntax syntax = {0};
    /* "+" stops at the first operand, and "-" gives each in its turn. Neither moves a word. */
    buffer_append_text(&syntax.letters, command->takes_command ? "+:" : "-:");
    syntax_add(&syntax, &help_option);
    for (const struct option_group *const *group = command->groups; *group; group++)
        for (const struct option_spec *spec = (*group)->options; spec->name; spec++)
            syntax_add(&syntax, spec);
    vector_push(&syntax.names, (struct option){0});
    return syntax;
}

static void syntax_deinit(struct syntax *syntax)
{
    buffer_deinit(&syntax->letters);
    vector_deinit(&syntax->names);
    word_map_deinit(&syntax->specs);
}

static struct error *parse_number(struct given_option *option)
{
    const struct option_spec *spec = option->spec;
    char *end;
    option->number = strtod(option->text, &end);
    bool is_integer = spec->type == OPTION_INTEGER;
    if (end != option->text && !*end && option->number >= spec->minimum &&
        option->number <= spec->maximum && (!is_integer || option->number == floor(option->number)))
        return NULL;
    return error_create(ERROR_USAGE, "--%s takes a %snumber from %.15g to %.15g, not \"%s\"",
                        spec->name, is_integer ? "whole " : "", spec->minimum, spec->maximum,
                        option->text);
}

/* CODE is what getopt_long has just made of WORD. */
static struct error *take_option(struct arguments *arguments, const struct syntax *syntax, int code,
                                 const char *word)
{
    const struct option_spec *spec =
        word_map_pointer(&syntax->specs, code == '?' || code == ':' ? optopt : code);
    /* An abbreviation is refused, since the next option that we add could change its meaning. */
    if (!spec || (word[1] == '-' && !text_starts_with(word + 2, spec->name)))
        return error_create(ERROR_USAGE, "%s has no option %s", arguments->command->name, word);
    if (code == '?')
        return error_create(ERROR_USAGE, "--%s takes no value", spec->name);
    if (code == ':')
        return error_create(ERROR_USAGE, "%s needs a value (%s)", word, spec->value);
    struct given_option option = {spec, optarg ?: ""};
    if (spec->type == OPTION_INTEGER || spec->type == OPTION_NUMBER)
        TRY(parse_number(&option));
    vector_push(&arguments->options, option);
    return NULL;
}

static struct error *check_operand_count(const struct arguments *arguments)
{
    const struct command *command = arguments->command;
    if (arguments->operand_count < command->fewest_operands)
        return error_create(ERROR_USAGE, "%s is missing: lisp-perf %s %s",
                            command->takes_command ? "the command to run" : "an argument",
                            command->name, command->synopsis);
    if (command->most_operands != ANY_NUMBER && arguments->operand_count > command->most_operands)
        return error_create(ERROR_USAGE, "\"%s\" is one argument too many: lisp-perf %s %s",
                            arguments->operands[command->most_operands], command->name,
                            command->synopsis);
    return NULL;
}

struct error *arguments_parse(struct arguments *arguments, int count, char **words)
{
    CLEANUP(syntax_deinit) struct syntax syntax = syntax_of(arguments->command);
    arguments->operands = allocate(count, sizeof(char *));
    while (optind < count) {
        const char *word = words[optind];
        /* musl would take this operand for the end of the options. */
        if (strcmp(word, "-") == 0 && !arguments->command->takes_command) {
            arguments->operands[arguments->operand_count++] = words[optind++];
            continue;
        }
        int code = getopt_long(count, words, syntax.letters.bytes, syntax.names.items, NULL);
        if (code == -1)
            break;
        if (code == OPERAND)
            arguments->operands[arguments->operand_count++] = optarg;
        else
            TRY(take_option(arguments, &syntax, code, word));
        if (code == help_option.letter)
            return NULL;
    }
    while (optind < count)
        arguments->operands[arguments->operand_count++] = words[optind++];
    return check_operand_count(arguments);
}

void arguments_deinit(struct arguments *arguments)
{
    vector_deinit(&arguments->options);
    free(arguments->operands);
}

static const struct given_option *last_given(const struct arguments *arguments, const char *name)
{
    const struct given_option *last = NULL;
    vector_each (option, &arguments->options)
        if (strcmp(option->spec->name, name) == 0)
            last = option;
    return last;
}

bool arguments_have(const struct arguments *arguments, const char *name)
{
    return last_given(arguments, name) != NULL;
}

const char *arguments_text(const struct arguments *arguments, const char *name,
                           const char *fallback)
{
    const struct given_option *option = last_given(arguments, name);
    return option ? option->text : fallback;
}

double arguments_number(const struct arguments *arguments, const char *name, double fallback)
{
    const struct given_option *option = last_given(arguments, name);
    return option ? option->number : fallback;
}

uint64_t arguments_nanoseconds(const struct arguments *arguments, const char *name, double fallback)
{
    return (uint64_t)(arguments_number(arguments, name, fallback) * (double)SECOND);
}

const char *arguments_nth(const struct arguments *arguments, const char *name, size_t index)
{
    vector_each (option, &arguments->options)
        if (strcmp(option->spec->name, name) == 0 && index-- == 0)
            return option->text;
    return NULL;
}
