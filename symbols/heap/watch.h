/* A running image together with the history of its collector, which says what a read is worth. */
#pragma once

#include "symbols/heap/image.h"

struct heap_watch {
    const struct heap_reader *reader;
    struct lisp_image *image;
    struct epoch_history history;
    bool is_loaded, has_ended;
    bool is_void;  /* even what has been proved no longer holds */
    char *problem; /* why the image cannot be read, with the remedy; or NULL */

    /* Private. */
    uint64_t pass_epoch;
    unsigned failed_loads;
    uint64_t next_load;
    uint64_t last_digest; /* of a load that collections overlapped */
};

/* Takes over RUNTIME. */
void watch_init(struct heap_watch *watch, const struct heap_reader *reader,
                const struct lisp_runtime *runtime);
void watch_deinit(struct heap_watch *watch);

/* Observes the collector, and loads the image if its time has come. */
void watch_update(struct heap_watch *watch);
/* Whether the image is there to be loaded, and all that it lacks is a pause in the collections. */
bool watch_awaits_pause(const struct heap_watch *watch);

/* Waits for the end of a collection that has just begun, if that comes within milliseconds. */
void watch_sit_out(struct heap_watch *watch);

/* Starts a pass of reads. Returns false if a collection is running, or the process has ended. */
bool watch_begin(struct heap_watch *watch);
/* Returns whether no collection has run since watch_begin. */
bool watch_confirm(struct heap_watch *watch);
