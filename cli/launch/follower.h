/*
 * Follows a command that may start a Lisp later, such as a shell script. The follower is a process
 * of its own, in its own session, and nobody's child. It traces the command and what that forks,
 * and lets each go for good as soon as it is anything but a wrapper. Its death only lets them all
 * go.
 */
#pragma once

#include "cli/launch/tracee.h"

struct follower_options {
    /* Is shown each program that a followed process becomes. Returns whether to follow it on. */
    bool (*meet)(void *context, const struct tracee_program *program);
    /* The command has ended, or is followed no longer. Nothing can be printed after this. */
    void (*part)(void *context);
    void *context;
    int kept; /* a descriptor that these need; all others but standard error are closed */
};

/* Has this process followed from its next exec on. The options' functions run in the follower. */
MUST_CHECK struct error *follower_start(const struct follower_options *options);
