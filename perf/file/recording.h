/*
 * What a perf.data file says about itself. In a file this stands in the header and in the features
 * after the data; in a pipe it comes as records. A zeroed recording is empty.
 */
#pragma once

#include "perf/file/build_id_table.h"
#include "perf/file/record_stream.h"
#include "util/machine.h"
#include "util/string_set.h"

#include <linux/perf_event.h>

enum { MAX_COUNTERS = 16384, MAX_COUNTER_IDS = 4 << 20 };

/* The features that we read, by their numbers. */
enum feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK_DATA = 29,
};

struct recorded_counter {
    struct perf_event_attr attr; /* in our byte order */
    const char *name;
    VECTOR(uint64_t) ids;
    uint64_t samples;
};

/* Its strings live as long as it does, and are NULL where the file does not say. */
struct recording {
    VECTOR(struct recorded_counter) counters;
    const char *release, *architecture; /* as uname gives them */
    VECTOR(const char *) command_line;  /* of perf record itself */
    uint64_t epoch;      /* added to an event's time, gives nanoseconds since 1970; 0 if unknown */
    bool has_more_files; /* perf record --threads put the samples into files beside this one */
    uint64_t start, end; /* of the run, on the events' clock; 0 if they have no times */
    uint64_t opened;     /* when perf record itself started, on that clock; 0 if unknown */
    struct build_id_table build_ids;

    /* Private. */
    struct string_set strings;
    struct word_map counter_of_id;
    size_t id_count;
};

void recording_deinit(struct recording *recording);

/* ATTR may be from an older or a newer kernel than ours. */
MUST_CHECK struct error *recording_add_counter(struct recording *recording, struct cursor attr,
                                               struct cursor ids);
bool recording_wants_feature(uint64_t feature);
/* Returns false if CONTENTS is damaged. */
bool recording_add_feature(struct recording *recording, uint64_t feature, struct cursor contents);
/* Takes in a record of perf's own. One that is unknown, or damaged and not vital, is passed over.
 */
MUST_CHECK struct error *recording_add_record(struct recording *recording,
                                              const struct stream_record *record);

/* Whether its samples are the waits of perf record --off-cpu, whose periods are nanoseconds. */
bool recorded_counter_is_waits(const struct recorded_counter *counter);

/* For a file that does not say, this is a guess. */
enum machine recording_machine(const struct recording *recording);
