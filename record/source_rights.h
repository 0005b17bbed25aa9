/*
 * Which source files the profiled processes may read. A process names its source files itself, and
 * may name any file at all, while we may be root. So a file gets excerpts, and with them a place in
 * a page, only if the user of each process that ran the function may read that very file.
 */
#pragma once

#include "perf/event.h"
#include "profile/profile.h"
#include "symbols/options.h"

/* A zeroed one knows no process. */
struct source_rights {
    struct word_map users; /* by pid */
};

void source_rights_deinit(struct source_rights *rights);

/* Learns whose the process of EVENT is. Pass every event. */
void source_rights_note(struct source_rights *rights, const struct symbolizer_options *options,
                        const struct event *event);

/* Gives PROFILE the excerpts that it may have, and forgets the processes that have ended. */
void source_rights_take_excerpts(struct source_rights *rights, struct profile *profile);
