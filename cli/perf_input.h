/* A perf.data file as an input: its options, which record/perf_data.h then follows. */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"
#include "util/buffer.h"

/* --event, --pid, --tid, --comm, --map and --symfs. */
extern const struct option_group perf_input_options;

/* Reads DESCRIPTOR, which may be a pipe, and whose START has been read. NAME is for messages. */
MUST_CHECK struct error *perf_input_read(const struct arguments *arguments, const char *name,
                                         int descriptor, const struct buffer *start,
                                         bool keeps_all_events, struct profile **profile);
