#include "cli/arguments.h"

#include <math.h>
#include <string.h>

/* Finds an option by LETTER if that is not 0, else by the LENGTH bytes of NAME. */
static const struct option_spec *find_spec(const struct command *command, char letter,
                                           const char *name, size_t length)
{
    for (const struct option_group *const *group = command->groups; *group; group++)
        for (const struct option_spec *spec = (*group)->options; spec->name; spec++)
            if (letter ? spec->letter == letter
                       : strncmp(spec->name, name, length) == 0 && !spec->name[length])
                return spec;
    return NULL;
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

/* Parses the option at **WORDS, and leaves *WORDS at the last word that it used. */
static struct error *parse_option(struct arguments *arguments, char ***words)
{
    const char *word = **words;
    struct given_option option = {0};
    if (word[1] == '-') {
        const char *end = strchrnul(word, '=');
        option.spec = find_spec(arguments->command, 0, word + 2, (size_t)(end - word) - 2);
        option.text = *end ? end + 1 : NULL;
    } else {
        option.spec = find_spec(arguments->command, word[1], NULL, 0);
        option.text = word[2] ? word + 2 : NULL;
    }
    if (!option.spec)
        return error_create(ERROR_USAGE, "%s has no option %s", arguments->command->name, word);

    if (option.spec->type == OPTION_FLAG) {
        if (option.text)
            return error_create(ERROR_USAGE, "--%s takes no value", option.spec->name);
        option.text = "";
    } else if (!option.text) {
        if (!(*words)[1])
            return error_create(ERROR_USAGE, "%s needs a value (%s)", word, option.spec->value);
        option.text = *++*words;
    }
    if (option.spec->type == OPTION_INTEGER || option.spec->type == OPTION_NUMBER)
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

struct error *arguments_parse(struct arguments *arguments, const struct command *command,
                              char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    *arguments = (struct arguments){.command = command};
    arguments->operands = allocate(count + 1, sizeof(char *));

    for (bool options_ended = false; *words; words++) {
        const char *word = *words;
        if (options_ended || word[0] != '-' || !word[1]) {
            arguments->operands[arguments->operand_count++] = *words;
            options_ended |= command->takes_command;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            arguments->wants_help = true;
            return NULL;
        } else {
            TRY(parse_option(arguments, &words));
        }
    }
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

const char *arguments_nth(const struct arguments *arguments, const char *name, size_t index)
{
    vector_each (option, &arguments->options)
        if (strcmp(option->spec->name, name) == 0 && index-- == 0)
            return option->text;
    return NULL;
}
