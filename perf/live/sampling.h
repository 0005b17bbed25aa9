/* What a sampler is asked for. */
#pragma once

#include "perf/event.h"
#include "perf/live/counter.h"
#include "util/clock.h"

enum {
    NARROW_STACK = 8 * 1024, /* the collector, under the frame of a signal, needs over 6 KiB */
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
    /* If it has an `accept`, there are switches too, and it gets each when its ring is emptied. */
    struct event_sink glimpse;
    bool wants_children; /* also those that PID has already */
};

/*
 * The nanoseconds that a sample of a clock stands for, when FREQUENCY is asked for. Rates and the
 * periods of work both tend to be round. A period that is 1.618% longer drifts through such work
 * even where the twins take long turns.
 */
static inline uint64_t sampler_period(uint32_t frequency)
{
    return (SECOND + 16180340) / frequency;
}
