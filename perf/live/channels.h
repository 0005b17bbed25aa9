/*
 * The two rings of each CPU. Records about mappings and threads have one of their own, so that a
 * flood of samples cannot push them out.
 */
#pragma once

#include "perf/live/cpus.h"
#include "perf/live/ring.h"
#include "util/vector.h"

/* A ring, and the idle event on ourselves that keeps it alive when the sampled threads end. */
struct channel {
    int cpu;
    bool is_for_samples;
    int descriptor;
    struct ring ring;
    /* An event on the whole CPU that writes here, and for how long it was last seen enabled. */
    struct witness {
        bool exists;
        int event;
        uint64_t time;
    } witness;
};

enum { CHANNELS_OF_A_CPU = 2 }; /* that for samples, and then the other */

typedef VECTOR(struct channel) channel_vector;

/*
 * Appends the channels of those of CPUS that have none, with the largest rings that the limit on
 * locked memory allows. IDLE is an event that gives no records. Returns false with errno set, to
 * EPERM or ENOMEM if even the smallest do not fit, and then appends nothing.
 */
bool channels_open(channel_vector *channels, const struct perf_event_attr *idle,
                   const struct cpus *cpus);

void channels_deinit(channel_vector *channels);
