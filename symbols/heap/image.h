/*
 * A Lisp image seen from outside, and what a Lisp must supply for its names to be read from it.
 * Reads belong to a pass, as memory.h describes. Whether a collection has spoilt one is for
 * watch.h to say.
 */
#pragma once

#include "symbols/collection_log.h"
#include "symbols/heap/epochs.h"
#include "symbols/heap/runtime.h"

/* A tagged word of the image: a pointer or an immediate value. */
typedef uint64_t lisp_object;

typedef VECTOR(lisp_object) object_vector;

static inline int compare_objects(const void *left, const void *right)
{
    return COMPARE(*(const lisp_object *)left, *(const lisp_object *)right);
}

struct address_range {
    uint64_t start, size;
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address - range.start < range.size;
}

/* The first member of each Lisp's own struct. */
struct lisp_image {
    struct lisp_runtime runtime;
    struct remote_memory memory;
    lisp_object nil;
    struct address_range spaces[5]; /* Lisp code can be only in these */
    char *implementation;           /* such as "SBCL 2.2.9"; NULL until it is known */
    /* Set once this pass has followed a pointer that a collection could change. */
    bool has_read_movable;
};

enum observation {
    OBSERVED,
    OBSERVED_NOTHING,  /* the state kept changing while it was read, or there is none yet */
    OBSERVED_END,      /* the process has gone, runs another program, or is saving its image */
    OBSERVED_UPHEAVAL, /* permanent code has moved after all, so nothing can be proved any more */
};

struct heap_reader {
    const char *name; /* of the Lisp */
    struct runtime_symbols symbols;
    const char *oldest_version; /* that lisp-perf has any names for; may be NULL */
    const struct epoch_rules *rules;
    size_t image_size; /* of the Lisp's own struct, which starts out zeroed */
    /* Ordinary code moves, and nothing but the epochs tells its age, so it pays to look often. */
    bool needs_close_watch;
    /* What to say of a blob that makes no sense; NULL if that is only one being made. */
    const char *misfit_warning;

    /* Sets the spaces as far as they are known yet. Returns false if the runtime is unreadable. */
    bool (*init)(struct lisp_image *image);
    /* Reads the collector's state as it is now. */
    enum observation (*observe)(struct lisp_image *image, struct collector_state *state);
    /*
     * Fills in the totals of a loaded image, once after each collection; and its generations,
     * unless the next is running. Returns false until the last has been accounted for. May be NULL.
     */
    bool (*read_totals)(struct lisp_image *image, struct collector_reading *reading);
    /* Whether the runtime has read its image in. */
    bool (*has_booted)(const struct lisp_image *image);
    /* Learns what all later passes need. Returns whether the image makes sense. */
    bool (*load)(struct lisp_image *image);
    /* A hash of what `load` has learned, which is the same in every epoch. May be NULL. */
    uint64_t (*digest)(const struct lisp_image *image);
    /*
     * Sets `implementation`, if the runtime tells no version. This pass may be long, since it is
     * not held to a pause in the collections. May be NULL.
     */
    void (*identify)(struct lisp_image *image);
    /* Undoes the loading, and frees all that is the Lisp's own. May be NULL, like `begin`. */
    void (*unload)(struct lisp_image *image);
    /* Forgets what the previous pass has learned. */
    void (*begin)(struct lisp_image *image);

    /* Returns false if there is no blob at ADDRESS now, and also if the pass fails. */
    bool (*find)(struct lisp_image *image, uint64_t address, struct code_blob *blob);
    /* Appends all blobs. */
    void (*list)(struct lisp_image *image, blob_vector *blobs);
    /* Returns NULL if the pass fails, which it does for a blob that is not finished. */
    const struct blob_contents *(*read)(struct lisp_image *image, const struct code_blob *blob,
                                        enum contents_detail detail, struct contents_store *store);
    /* Maps the ID of each named thread, in the process's PID namespace, to a string of STRINGS. */
    void (*read_thread_names)(struct lisp_image *image, struct string_set *strings,
                              struct word_map *names);
    /* Maps such IDs to the threads' blocks; see arch/second_stack.h. May be NULL. */
    void (*read_thread_blocks)(struct lisp_image *image, struct word_map *blocks);

    /* These three may be NULL. See `identify_futex` and `read_facts` in symbols/code_source.h. */
    void (*read_wait)(struct lisp_image *image, uint64_t futex, struct wait *wait);
    void (*read_held_locks)(struct lisp_image *image, const word_list *words, wait_vector *locks);
    void (*read_conditions)(struct lisp_image *image, struct word_map *conditions);
};
