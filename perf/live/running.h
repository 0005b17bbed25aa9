/* The events that a process which is already running would have caused, made up from /proc. */
#pragma once

#include "perf/event.h"

#include <sys/types.h>

/* Gives SINK the name of each thread of PID, then each executable mapping, all at TIME. */
MUST_CHECK struct error *running_describe(pid_t pid, uint64_t time, const struct event_sink *sink);
