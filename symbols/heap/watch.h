/* A running image together with the history of its collector, which says what a read is worth. */
#pragma once

#include "symbols/heap/epochs.h"

#define START_AGENT_REMEDY "call (lisp-perf:start-agent) in the Lisp"

struct heap_watch {
    struct sbcl_image image;
    struct epoch_history history;
    bool has_ended;
    const char *problem; /* why the image cannot be read, with the remedy; or NULL */

    /* Private. */
    uint64_t pass_epoch;
    unsigned failed_loads;
    uint64_t next_load;
};

/* Takes over RUNTIME. */
void watch_init(struct heap_watch *watch, const struct sbcl_runtime *runtime);
void watch_deinit(struct heap_watch *watch);

static inline bool watch_is_loaded(const struct heap_watch *watch)
{
    return watch->image.version != NULL;
}

/* Observes the collector, and loads the image if its time has come. */
void watch_update(struct heap_watch *watch);
/* Whether the image is there to be loaded, and all that is lacking is a pause in the collections.
 */
bool watch_awaits_pause(const struct heap_watch *watch);

/* Starts a pass of reads. Returns false if a collection is running, or the process has ended. */
bool watch_begin(struct heap_watch *watch);
/* Returns whether no collection has run since watch_begin. */
bool watch_confirm(struct heap_watch *watch);
