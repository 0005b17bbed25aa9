/*
 * The command that `run` profiles. It shares our terminal and process group, so it gets Ctrl-C as
 * it would without us; and nothing ties its life to ours.
 */
#pragma once

#include "cli/launch/launch.h"

#include <signal.h>

struct child {
    pid_t pid;
    int gate;    /* a socket to the child, until it has become the command */
    int signals; /* can be read when child_poll has news */
    bool has_ended;
    int status;      /* once it has ended: its exit status, or minus the signal that killed it */
    int stop_signal; /* not 0 when we ourselves were asked to end */
};

/* Forks a process that waits for child_release, and never becomes the command without it. */
MUST_CHECK struct error *child_create(struct child *child, const struct launch *launch);
/* Returns false if the command could not be run; the child has then said why, and ended. */
bool child_release(struct child *child);
/* Updates `has_ended` and `stop_signal`. An ended child stays in /proc until child_deinit. */
void child_poll(struct child *child);
/* Waits until one of them is set. */
void child_wait(struct child *child);
void child_deinit(struct child *child);

/* Returns the child's exit status. If a signal ended it, or asked us to end, we die of that. */
int child_pass_on_status(const struct child *child);
