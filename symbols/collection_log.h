/*
 * The garbage collections of one process, worked out from readings of its collector's totals. The
 * agent takes a reading after each collection. From outside they come about every 10 ms, so several
 * collections may lie between two: their number and their total time are still exact. Those after
 * the last reading of a process that has ended are known only by the samples that were taken in
 * them.
 */
#pragma once

#include "util/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum { GENERATIONS_READ = 7, GENERATION_UNKNOWN = -1 };

/* The collector's state between two collections. Times are nanoseconds, on the samples' clock. */
struct collector_reading {
    uint64_t count, pause; /* of all the collections so far */
    uint64_t ended;        /* when the last did, as nearly as is known */
    uint64_t taken;
    uint64_t first_lasted; /* the first since the reading before was seen to take this long */
    /* From the youngest on, as the last collection left them; all 0 if they are not known. */
    struct generation_state {
        uint64_t bytes;
        uint64_t collections; /* since it was last promoted */
    } generations[GENERATIONS_READ];
};

typedef VECTOR(struct collector_reading) reading_vector;

struct collection {
    uint64_t start, pause;
    uint64_t count;    /* if more than 1, it is the sum of so many, and has no more to tell */
    int generation;    /* the oldest that it collected, or GENERATION_UNKNOWN */
    uint64_t survived; /* bytes, of those generations */
    uint64_t heap;     /* bytes in use afterwards; 0 if this and `survived` are not known */
};

typedef VECTOR(struct collection) collection_vector;

/* In a zeroed log, the first reading only sets the totals from which the others count. */
struct collection_log {
    bool has_reading;
    struct collector_reading last;
    collection_vector sighted; /* in samples since then */
    int32_t collector;         /* the thread that was last seen in the last of those; or 0 */
};

void collection_log_deinit(struct collection_log *log);

/* Appends to OUT the collections between the last reading and this one. */
void collection_log_note(struct collection_log *log, const struct collector_reading *reading,
                         collection_vector *out);

/* Notes whether a sample of thread TID, which stands for PERIOD, was in the collector. */
void collection_log_sight(struct collection_log *log, int32_t tid, uint64_t time, uint64_t period,
                          bool is_collecting);
/* No reading will follow. Appends the collections that only samples tell of. */
void collection_log_end(struct collection_log *log, collection_vector *out);
