/* Starting a command, and having it load our code if it is a Lisp that we know. */
#pragma once

#include "cli/arguments.h"
#include "cli/launch/agent_cache.h"

/* Options of the agent, for every command that starts a Lisp. */
extern const struct option_group agent_options;

/* The Lisps that we can start. Ends with NULL. */
extern const struct launcher *const launchers[];

struct launch;

#define AUTO_LAUNCH CLEANUP(launch_destroy_indirect)

/*
 * Finds the command in the operands of ARGUMENTS, and changes nothing. One that is not found is an
 * ERROR_SYSTEM with ENOENT; one that cannot be run has EACCES, EISDIR or ENOEXEC.
 */
MUST_CHECK struct error *launch_create(const struct arguments *arguments, struct launch **launch);
void launch_destroy_indirect(struct launch **launch);

/* Returns NULL unless the command is a Lisp that we know, and with --no-agent. */
const struct launcher *launch_launcher(const struct launch *launch);

/* What a Lisp is to load, and do. */
struct launch_code {
    enum lisp_system system;
    bool starts_agent;
    /* Evaluated next, before the user's program. Or NULL. */
    const char *first_form;
    /* Evaluated after the user's own --load and --eval options, but not after a script. Or NULL. */
    const char *final_form;
};

/*
 * Changes the command line to load CODE. Returns false if there is no launcher, or an obstacle. The
 * first time for each Lisp, this runs it once more, to compile the code.
 */
bool launch_load(struct launch *launch, const struct launch_code *code);

/* If the command is a Lisp that would not load our code, returns why; else NULL. */
const char *launch_obstacle(const struct launch *launch);

/* Becomes the command, with the signal settings that we inherited. Returns only an error. */
MUST_CHECK struct error *launch_exec(const struct launch *launch);

/* Prints and destroys an error of these functions. Returns its exit status: 125, 126 or 127. */
int launch_failure(struct error *error);
