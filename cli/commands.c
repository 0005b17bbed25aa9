#include "cli/command.h"

extern const struct command command_run, command_attach, command_report, command_diff,
    command_annotate, command_top, command_exec, command_map, command_doctor, command_mcp,
    command_manual;

const struct command *const commands[] = {
    &command_run,  &command_attach, &command_report, &command_diff, &command_annotate, &command_top,
    &command_exec, &command_map,    &command_doctor, &command_mcp,  &command_manual,   NULL,
};
