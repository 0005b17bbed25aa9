/* The text of --help, made from the command table. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

void help_overview(FILE *out, command_table commands);
void help_command(FILE *out, const struct command *command);
