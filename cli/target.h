/* The PID operand of the commands that look at a running process. */
#pragma once

#include "util/error.h"

#include <sys/types.h>

/* The process must exist. The ID of one of its threads stands for it. */
MUST_CHECK struct error *target_parse(const char *text, pid_t *pid);
