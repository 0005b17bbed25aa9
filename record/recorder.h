/* Profiles a live process: joins the sampler to the pipeline, and decides when samples are ripe. */
#pragma once

#include "perf/live/counter.h"
#include "profile/profile.h"
#include "symbols/lisp.h"

#include <sys/types.h>

struct recorder_options {
    pid_t pid;
    pid_t tid;               /* only this thread's samples are kept; 0 for all */
    char *const *command;    /* if PID is our child, the words that it waits to exec; else NULL */
    const struct lisp *lisp; /* the one that it is expected to run; or NULL */
    bool has_agent;          /* it was launched so as to load our agent */
    bool is_endless;         /* it may be profiled for weeks, so memory matters more than detail */
    const char *journal;     /* where it keeps its journal, if not in /tmp; or NULL */

    struct counter counter;
    bool is_wall; /* the counter is a clock, and time asleep counts too */
    uint32_t frequency;
    uint64_t delay, duration; /* nanoseconds; a duration of 0 has no end */
    uint64_t max_samples;     /* 0 for no limit */
};

struct recorder;

#define AUTO_RECORDER CLEANUP(recorder_destroy_indirect)

/* Sampling starts at once, or after the delay. This raises our limits, so fork first. */
MUST_CHECK struct error *recorder_create(const struct recorder_options *options,
                                         struct recorder **recorder);
void recorder_destroy_indirect(struct recorder **address);

/*
 * Waits for about 10 ms, and takes in what was sampled. It must be called without long
 * pauses, or samples are lost. Returns whether WAKE, a descriptor or -1, can be read.
 */
bool recorder_step(struct recorder *recorder, int wake);

/* Whether the duration or the number of samples has been reached, or the process has ended. */
bool recorder_is_done(const struct recorder *recorder);

/* The samples in the profile being made. */
uint64_t recorder_samples(const struct recorder *recorder);

/* Ends the sampling for good, and takes in the last samples. */
void recorder_stop(struct recorder *recorder);

/* Returns the profile since the previous call, which the caller owns. Sampling may go on. */
struct profile *recorder_take_profile(struct recorder *recorder);

/* The processes that were forked from a launched target. Returns 0 after the last. */
pid_t recorder_descendant(const struct recorder *recorder, size_t index);
/* Whether that one had ended when sampling stopped. */
bool recorder_descendant_has_ended(const struct recorder *recorder, size_t index);
