/* The command table, written for other readers than --help. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

void manual_write_man(FILE *out, command_table commands);
void manual_write_markdown(FILE *out, command_table commands);

void completion_write_bash(FILE *out, command_table commands);
void completion_write_zsh(FILE *out, command_table commands);
void completion_write_fish(FILE *out, command_table commands);
