/*
 * Samples a process, with the threads and children that it starts, through perf_event_open.
 *
 * How much stack a sample copies is fixed when an event is opened, and a large copy is costly. So
 * there is a narrow and a wide event, of which one is enabled at a time. perf/live/event_set.h
 * tells how they are opened.
 */
#pragma once

#include "perf/event.h"
#include "perf/live/sampling.h"
#include "util/process.h"

struct sampler;

/* An error names the setting that stands in the way. */
MUST_CHECK struct error *sampler_create(const struct sampler_options *options,
                                        struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

struct sampler_reach {
    bool sees_kernel;        /* we have the privilege to sample time in the kernel */
    bool sees_short_threads; /* and to sample whole CPUs */
    bool misses_cpus;        /* some, of another kind than the rest, do not count the event */
    bool misses_new_cpus;    /* the program was given CPUs on which we could open no events */
    pid_t refused_child;     /* one that we may not sample; or 0 */
};

struct sampler_reach sampler_reach(const struct sampler *sampler);

/* Fills PROCESSES with those that are sampled and have not ended, as far as the events have come.
 */
void sampler_processes(const struct sampler *sampler, pid_vector *processes);

void sampler_set(struct sampler *sampler, enum sampling sampling);
enum sampling sampler_sampling(const struct sampler *sampler);

/* From now on, samples come with a copy of this second stack. Returns false if they cannot. */
bool sampler_copy_second_stack(struct sampler *sampler, const struct second_stack_layout *layout);

/*
 * Waits until a ring fills up or WAKE (unless -1) can be read, and returns whether it can. Gives up
 * after a random time of about USUAL nanoseconds, and at most LONGEST, so that the caller does not
 * fall in step with the program. The twins of perf/live/twins.h take their turns here.
 */
bool sampler_wait(struct sampler *sampler, int wake, uint64_t usual, uint64_t longest);

/* Empties the rings into the queue. */
void sampler_drain(struct sampler *sampler);

/*
 * Whether any ring was close to overflowing since the last call, or may soon be: a burst of new
 * threads can keep us off the CPUs for some tenths of a second.
 */
bool sampler_was_pressed(struct sampler *sampler);

/* What the rings have held so far. Where whole CPUs are sampled, any process's threads count. */
struct sampler_counts {
    uint64_t samples; /* with the lost ones */
    uint64_t ended_threads;
};

struct sampler_counts sampler_counts(const struct sampler *sampler);

/* The most by which we have had to divide the rate since the last call: perf/live/thinning.h. */
uint32_t sampler_take_stride(struct sampler *sampler);

/* Gives SINK the queued events up to UNTIL, and later ones too if the queue is too large. */
MUST_CHECK struct error *sampler_flush(struct sampler *sampler, uint64_t until,
                                       const struct event_sink *sink);

/* The kernel's own count of samples lost so far, which also has those not yet in any record. */
uint64_t sampler_lost(const struct sampler *sampler);
