/* Starting a command, and having it load our code if it is a Lisp that we know. */
#pragma once

#include "cli/arguments.h"
#include "cli/launch/agent_cache.h"
#include "util/process.h"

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

/* Returns NULL unless the command itself is a Lisp that we know, and with --no-agent. */
const struct launcher *launch_launcher(const struct launch *launch);

enum agent_use {
    AGENT_ALWAYS,
    AGENT_IF_NEEDED, /* the code is loaded, and the agent starts if the launcher `needs_agent` */
    /* Only such a Lisp is changed at all; behind a wrapper, only if we cannot read its heap. */
    AGENT_SPARINGLY,
};

/* What a Lisp is to load, and do. */
struct launch_code {
    enum lisp_system system;
    enum agent_use agent;
    /* Evaluated next, before the user's program. Or NULL. */
    const char *first_form;
    /* Evaluated after the user's own --load and --eval options, but not after a script. Or NULL. */
    const char *final_form;
    /* Called for each Lisp behind a wrapper that gets the code. Or NULL. */
    void (*on_lisp)(pid_t pid);
    bool expects_lisp; /* a message says if a wrapper ends, or is let go, before that */
};

/*
 * Changes the command line to load CODE; or, if the command may be a wrapper, arranges that for
 * each Lisp that it starts. Returns false if it does neither. The first time for each Lisp, that is
 * run once more, to compile the code.
 */
bool launch_load(struct launch *launch, const struct launch_code *code);

/* Why the command, a Lisp, would not load our code; or why launch_load could not help; or NULL. */
const char *launch_obstacle(const struct launch *launch);

/*
 * Call this before launch_exec, in the same process. If a wrapper cannot be followed, that is an
 * error; where only the agent was wanted, it is a message.
 */
MUST_CHECK struct error *launch_prepare(struct launch *launch);

/* Appends the Lisps behind a wrapper that have got our code so far. Forks of ours may ask too. */
void launch_list_lisps(const struct launch *launch, pid_vector *wrapped);
/* The descriptor that such a fork must keep open; or -1. */
int launch_descriptor(const struct launch *launch);

/* Becomes the command, with the signal settings that we inherited. Returns only an error. */
MUST_CHECK struct error *launch_exec(const struct launch *launch);

/* Prints and destroys an error of these functions. Returns its exit status: 125, 126 or 127. */
int launch_failure(struct error *error);
