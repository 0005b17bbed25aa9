/* The PID operand of the commands that look at a running process. */
#pragma once

#include "util/error.h"

#include <sys/types.h>

/* The process must exist. The ID of one of its threads stands for it. */
MUST_CHECK struct error *target_parse(const char *text, pid_t *pid);

#define DETACH_OPTION                                                                              \
    {                                                                                              \
        "detach", 0, OPTION_FLAG, NULL,                                                            \
            "for a program that profiles itself: go on in a process that is not its child, print " \
            "that one's ID, and start after a line of input"                                       \
    }

/* Does that. The wait lets the program allow the new process to read its memory. */
MUST_CHECK struct error *target_detach(void);
