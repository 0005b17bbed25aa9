/* A folder of the latest periods, each in a file like lisp-perf-20260131T235959.999Z-PID.json. */
#pragma once

#include "cli/fleet/parcel.h"

#include <sys/types.h>

struct folder {
    const char *path;
    const char *ending;
    pid_t pid;
    size_t keep;
};

/* Creates the folder if its parent exists, and tells whether files can be written in it. */
MUST_CHECK struct error *folder_prepare(const struct folder *folder);

/*
 * Writes PARCEL whole or not at all. Only if that works, removes the oldest of the regular files
 * that are named as ours are, for any process, until `keep` are left.
 */
MUST_CHECK struct error *folder_store(const struct folder *folder, const struct parcel *parcel);
