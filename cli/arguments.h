/* A parsed command line. Options go by their long names; of a repeated one, the last counts. */
#pragma once

#include "cli/command.h"
#include "util/vector.h"

#include <stdint.h>

struct arguments {
    const struct command *command;
    const struct command *const *commands; /* the table that it is in */
    VECTOR(struct given_option {
        const struct option_spec *spec;
        const char *text;
        double number;
    })
    options;
    char **operands; /* ends with NULL */
    int operand_count;
};

/*
 * Fills ARGUMENTS, in which only `command` and `commands` are set. The COUNT WORDS start with the
 * command's name, and must outlive ARGUMENTS. It stops at the option "help", which every command
 * has. Call it once.
 */
MUST_CHECK struct error *arguments_parse(struct arguments *arguments, int count, char **words);
void arguments_deinit(struct arguments *arguments);

/* An option that the command does not have was not given. */
bool arguments_have(const struct arguments *arguments, const char *name);
const char *arguments_text(const struct arguments *arguments, const char *name,
                           const char *fallback);
double arguments_number(const struct arguments *arguments, const char *name, double fallback);
/* The option and FALLBACK are in seconds. */
uint64_t arguments_nanoseconds(const struct arguments *arguments, const char *name,
                               double fallback);
/* Returns the value that the option had the INDEXth time, from 0; or NULL. */
const char *arguments_nth(const struct arguments *arguments, const char *name, size_t index);
