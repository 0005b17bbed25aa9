/* What we say on standard error. Control characters never get through. */
#pragma once

#include "util/error.h"

/* Prints "lisp-perf: TEXT" as one line. Any thread may call it. */
__attribute__((format(printf, 1, 2))) void message(const char *format, ...);

/* Prints and destroys ERROR. Returns the exit status for it: 0 for NULL, 2 for usage, else 1. */
int message_failure(struct error *error);

/* On a terminal, replaces the status line, at most ten times a second. Elsewhere does nothing. */
__attribute__((format(printf, 1, 2))) void status_show(const char *format, ...);
/* Call this before printing anything else. `message` does. */
void status_clear(void);
/* Before leaving the terminal's session: status lines go on being shown if they are shown now. */
void status_keep_terminal(void);
