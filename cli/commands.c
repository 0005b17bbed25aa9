#include "cli/command.h"

/* In order of help. A command that is not linked in is left out. */
#define LINKED __attribute__((weak))
extern const struct command command_run LINKED, command_attach LINKED, command_report LINKED,
    command_diff LINKED, command_annotate LINKED, command_top LINKED, command_exec LINKED,
    command_map LINKED, command_doctor LINKED, command_mcp LINKED, command_manual LINKED;

extern const struct command *linked_commands[] __asm__("commands");
const struct command *linked_commands[12];

__attribute__((constructor)) static void list_commands(void)
{
    const struct command *all[] = {&command_run,  &command_attach,   &command_report,
                                   &command_diff, &command_annotate, &command_top,
                                   &command_exec, &command_map,      &command_doctor,
                                   &command_mcp,  &command_manual};
    for (size_t i = 0, count = 0; i < COUNT_OF(all); i++)
        if (all[i])
            linked_commands[count++] = all[i];
}
