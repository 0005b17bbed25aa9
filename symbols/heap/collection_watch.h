/* Takes a reading of the collector's totals whenever a heap's watch has seen it collect. */
#pragma once

#include "symbols/heap/watch.h"

/* It starts out zeroed. */
struct collection_watch {
    bool has_read;
    uint32_t count;  /* of finished collections, at the last reading or the first look */
    uint64_t looked; /* the time of the last update */
    uint64_t seen_from, seen_to; /* when the collection after those was seen to run; or 0 */
    uint64_t estimate;           /* of the time in collections before the first reading */
};

/* Call it after each watch_update. */
void collection_watch_update(struct collection_watch *collections, const struct heap_watch *watch,
                             reading_vector *readings);

/* The next update should come within this many nanoseconds. FOREVER if it need not. */
uint64_t collection_watch_patience(const struct collection_watch *collections,
                                   const struct heap_watch *watch);
