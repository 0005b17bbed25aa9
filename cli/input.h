/* Reads any input, known by its content: perf.data, a saved json or html profile, folded stacks. */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"

/*
 * PATH may be "-". ARGUMENTS gives the options for perf.data files, if the command has them.
 * KEEPS_ALL_EVENTS is as in record/perf_data.h.
 */
MUST_CHECK struct error *input_read(const struct arguments *arguments, const char *path,
                                    bool keeps_all_events, struct profile **profile);
