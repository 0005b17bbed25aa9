/* Starting a command so that, if it is a Lisp that we know, it loads the agent. */
#pragma once

#include "cli/arguments.h"

#include <sys/types.h>

/* Options of the agent, for every command that starts a Lisp. */
extern const struct option_group agent_options;

struct launch;

#define AUTO_LAUNCH CLEANUP(launch_destroy_indirect)

/*
 * Prepares the command line in the operands of ARGUMENTS. A command that is not found is an
 * ERROR_SYSTEM with ENOENT; one that cannot be run has EACCES, EISDIR or ENOEXEC. The first
 * time for each Lisp, this runs it once more, to compile the agent.
 */
MUST_CHECK struct error *launch_create(const struct arguments *arguments, struct launch **launch);

/* More Lisp code for a command that gets the agent. */
struct launch_extras {
    /* Texts of source files, ending with NULL. They are compiled, cached and loaded in order. */
    const char *const *sources;
    /* Evaluated once the agent has started, before the user's program. Or NULL. */
    const char *first_form;
    /* Evaluated after the user's own --load and --eval options, but not after a script. Or NULL. */
    const char *final_form;
};

MUST_CHECK struct error *launch_create_with(const struct arguments *arguments,
                                            const struct launch_extras *extras,
                                            struct launch **launch);
void launch_destroy_indirect(struct launch **launch);

/* Becomes the command, with the signal settings that we inherited. Returns only an error. */
MUST_CHECK struct error *launch_exec(const struct launch *launch);

/* The exit status for an error of launch_create or launch_exec: 125, 126 or 127. */
int launch_failure_status(const struct error *error);

/* If the command is a Lisp that will not load the agent, returns the reason; else NULL. */
const char *launch_obstacle(const struct launch *launch);

/* "SBCL", "CCL" or "ECL"; or NULL for any other command. */
const char *launch_lisp_name(const struct launch *launch);

/* Whether the command line was changed to load the agent. */
bool launch_has_agent(const struct launch *launch);
