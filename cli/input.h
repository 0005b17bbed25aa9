/* Reads any input, known by its content: perf.data, a saved profile, or another profiler's file. */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"

/* --inclusive. */
extern const struct option_group folded_input_options;

/*
 * PATH may be "-". ARGUMENTS gives the options for perf.data and folded files, if the command has
 * them. KEEPS_ALL_EVENTS is as in record/perf_data.h.
 */
MUST_CHECK struct error *input_read(const struct arguments *arguments, const char *path,
                                    bool keeps_all_events, struct profile **profile);

/* Reads folded stacks with two columns of counts. The caller destroys what is set, even on failure.
 */
MUST_CHECK struct error *input_read_columns(const struct arguments *arguments, const char *path,
                                            struct profile **first, struct profile **second);
