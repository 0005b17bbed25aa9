/* A perf.data file in, a profile out. */
#pragma once

#include "perf/file/data_file.h"
#include "profile/profile.h"
#include "record/thread_table.h"

/* Any of the pointers but NAME may be NULL. */
struct perf_data_options {
    const char *name;        /* of the file, for errors and notes; and its path, if it has one */
    const char *event;       /* the one to show, as for event_find */
    bool keeps_all_events;   /* else the samples of the others are only counted, which is faster */
    const char *map, *symfs; /* see symbolizer_options */
    const struct thread_selection *selection;
    data_progress *progress; /* its context is NAME */
};

/* DESCRIPTOR is of a regular file. Warnings become notes of the profile. */
MUST_CHECK struct error *perf_data_read(int descriptor, const struct perf_data_options *options,
                                        struct profile **profile);
