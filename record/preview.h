/* What the survey of a recording tells of its processes, before the samples are named. */
#pragma once

#include "perf/event.h"
#include "perf/file/recording.h"
#include "symbols/jit/lives.h"

struct event_sink preview_sink(struct lives *lives);

/* Relates the clock of RECORDING to the calendar, by the times of its file if it does not say. */
void preview_finish(struct lives *lives, const struct recording *recording, int descriptor);
