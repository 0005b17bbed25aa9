/* A perf.data file as an input: its options, and its way through the pipeline. */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"

/* --event, --pid, --tid, --comm, --map and --symfs. */
extern const struct option_group perf_input_options;

enum { PERF_MAGIC_SIZE = 8 };

/* Whether a file that starts with these SIZE bytes is meant to be a perf.data file. */
bool perf_input_recognizes(const void *start, size_t size);

/*
 * Reads DESCRIPTOR, which may be a pipe, and whose first SIZE bytes have been read into START.
 * Warnings become notes of the profile. Errors and notes name the file as NAME.
 */
MUST_CHECK struct error *perf_input_read(const struct arguments *arguments, const char *name,
                                         int descriptor, const void *start, size_t size,
                                         struct profile **profile);
