/*
 * The command that `run` profiles, and the two processes that we are meanwhile.
 *
 * The front is the one that was started. It shares its terminal and process group with the command,
 * which so gets Ctrl-C as it would without us, and it ends as the command did. Its child, the
 * recorder, is the command's parent and does the work, in a session of its own. So it can write the
 * profile even when the whole group is killed, which is how Emacs ends a Lisp. Nothing ties the
 * command's life to either.
 */
#pragma once

#include "cli/launch/launch.h"

#include <signal.h>

struct child {
    pid_t pid;
    int gate;    /* a socket to the child, until it has become the command */
    int signals; /* can be read when child_poll has news */
    /* The front is the first process of a container, whose end would kill the command unwarned. */
    bool gets_stop_signals;
    bool has_ended;
    int status;      /* once it has ended: its exit status, or minus the signal that killed it */
    int stop_signal; /* not 0 when we ourselves were asked to end */
};

/* Returns in the recorder. The front's death is a request to end. */
MUST_CHECK struct error *child_split_off_front(void);

/*
 * Forks a process that waits for child_release, and never becomes the command without it. If it
 * `has_ended` already, it has said why.
 */
MUST_CHECK struct error *child_create(struct child *child, struct launch *launch);
/* Returns false if the command could not be run; the child has then said why, and ended. */
bool child_release(struct child *child);
/* Updates `has_ended` and `stop_signal`. An ended child stays in /proc until child_deinit. */
void child_poll(struct child *child);
/* Waits until one of them is set. */
void child_wait(struct child *child);
void child_deinit(struct child *child);

/* Returns the child's exit status. If a signal ended it, or asked us to end, we die of that. */
int child_pass_on_status(const struct child *child);
