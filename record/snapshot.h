/*
 * One sample of each thread of a live process, which is not stopped. A blocked thread's stack is
 * read from outside. Only for the others is a sampler started, so a process that is stuck needs no
 * right to sample.
 */
#pragma once

#include "record/pipeline.h"
#include "symbols/code_source.h"
#include "util/blocking.h"

struct glimpsed_thread {
    int32_t tid;
    bool is_known, has_stack; /* its sample has been given; with a stack */
    uint64_t time;            /* of that */
    unsigned samples;         /* that came before it */
    struct wait wait;
    struct stillness {
        uint64_t turns; /* how often it had got a CPU; 0 if the kernel does not count that */
        struct blocking blocking;
    } stillness; /* zero unless it was blocked */
};

struct snapshot {
    VECTOR(struct glimpsed_thread) threads;
    word_list words;        /* those on their stacks that may be pointers */
    struct error *obstacle; /* why running threads could not be sampled; or NULL */
};

/* Gives PIPELINE, which has one counter, all the events. SNAPSHOT starts zeroed. */
MUST_CHECK struct error *snapshot_take(pid_t pid, struct pipeline *pipeline,
                                       struct snapshot *snapshot);
void snapshot_deinit(struct snapshot *snapshot);

/* Whether THREADS now all wait at one instant, each for the same lock and owner as before. */
bool snapshot_wait_together(pid_t pid, struct pipeline *pipeline,
                            const struct glimpsed_thread *const *threads, size_t count);

/*
 * LOCK's owner was read after all the stacks, and is OWNER. Returns false unless it provably held
 * the lock at its own sample, or has no stack that could say otherwise.
 */
bool snapshot_was_held(pid_t pid, struct pipeline *pipeline, const struct snapshot *snapshot,
                       const struct glimpsed_thread *owner, const struct wait *lock);
