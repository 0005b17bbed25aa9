/* One run of a shell command under "lisp-perf run", out of the user's sight. */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"

/*
 * Samples COMMAND by the sampling options of ARGUMENTS, and shows STATUS meanwhile unless it is
 * NULL. The command has no input and no terminal. If it fails, the end of its output is printed.
 * If we are asked to stop (see cli/signals.h), it is ended, and *PROFILE is left alone.
 * The profile is for reading and merging: nothing can be added to it.
 */
MUST_CHECK struct error *trial_run(const struct arguments *arguments, const char *command,
                                   const char *status, struct profile **profile);
