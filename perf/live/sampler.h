/*
 * Samples a process, with the threads and children that it starts, through perf_event_open.
 *
 * How much stack a sample copies is fixed when an event is opened, and a large copy is costly. So
 * each thread has a narrow and a wide event, of which one is enabled at a time. Records about
 * mappings and threads have a ring of their own, so that a flood of samples cannot push them out.
 */
#pragma once

#include "perf/event.h"
#include "perf/live/counter.h"

enum {
    NARROW_STACK = 6 * 1024,
    WIDE_STACK = 63 * 1024,
};

/* The values of `counter` in the sampler's events. */
enum sampler_counter {
    COUNTER_SAMPLES,
    COUNTER_BOOKKEEPING,
    COUNTER_SWITCHES, /* with privilege, samples of the registers of each thread leaving a CPU */
};

enum sampling { SAMPLING_OFF, SAMPLING_NARROW, SAMPLING_WIDE };

struct sampler_options {
    pid_t pid;
    struct counter counter;
    uint32_t frequency;
    enum sampling on_exec; /* unless it is off, PID is about to exec, and is sampled from then */
    bool wants_switches;
};

/* The nanoseconds that a sample of a clock stands for, when FREQUENCY is asked for. */
uint64_t sampler_period(uint32_t frequency);

struct sampler;

/* An error names the setting that stands in the way. */
MUST_CHECK struct error *sampler_create(const struct sampler_options *options,
                                        struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

/* Whether we have the privilege to sample time in the kernel. */
bool sampler_sees_kernel(const struct sampler *sampler);

/* Whether some CPUs, of another kind than the rest, do not count the event. */
bool sampler_misses_cpus(const struct sampler *sampler);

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

/*
 * Empties the rings into the queue. Returns whether any was close to overflowing, or may soon be:
 * a burst of new threads can keep us off the CPUs for some tenths of a second.
 */
bool sampler_drain(struct sampler *sampler);

/* Gives SINK the queued events up to UNTIL, and later ones too if the queue is too large. */
MUST_CHECK struct error *sampler_flush(struct sampler *sampler, uint64_t until,
                                       const struct event_sink *sink);

/* The kernel's own count of samples lost so far, which also has those not yet in any record. */
uint64_t sampler_lost(const struct sampler *sampler);
