/*
 * The kernel's events that sample a process and its descendants. They are opened in one of two
 * ways.
 *
 * With privilege, each CPU has its clocks, and perf/live/marks.h keeps other processes out of them.
 * Their clock runs on from one thread to the next, so it sees the shortest, and a new thread costs
 * next to nothing. Without, each thread has its events on each CPU, and passes them on to the
 * threads that it starts. Such a clock starts at zero, so a thread may end before its first sample.
 */
#pragma once

#include "perf/live/channels.h"
#include "perf/live/marks.h"
#include "perf/live/sampling.h"
#include "perf/live/stack_probe.h"
#include "perf/live/twins.h"
#include "perf/record.h"
#include "util/process.h"

/* There is an event in each role, and one that samples a clock has a twin. */
enum event_role { ROLE_BOOKKEEPING, ROLE_NARROW, ROLE_WIDE, ROLE_SWITCHES, EVENT_ROLES };

/* Set `options` and `decoder`, and zero the rest. */
struct event_set {
    struct sampler_options options;
    struct record_decoder *decoder; /* is told of each event */

    bool sees_kernel;
    bool is_recent_kernel; /* it knows build IDs in mappings, and counts losses for each event */
    struct marks *marks;   /* NULL if each thread has its own events */
    struct stack_probe *probe;
    channel_vector channels;
    struct twins events[EVENT_ROLES];
    struct word_map opened_for; /* from an event's ID to the thread that it was opened on */
    bool may_sample_twice;      /* a thread may have inherited events, and also have its own */
    bool misses_cpus, misses_new_cpus;
    pid_t refused_child; /* or 0 */
};

static inline enum event_role role_of(enum sampling sampling)
{
    return sampling == SAMPLING_WIDE ? ROLE_WIDE : ROLE_NARROW;
}

/* Fills PROCESSES with the target, and then those of its descendants that are sampled too. */
MUST_CHECK struct error *event_set_open(struct event_set *set, pid_vector *processes);

/* Opens events, which are off, on the CPUs that PROCESSES have gained. Returns whether any are. */
bool event_set_follow_cpus(struct event_set *set, pid_vector *processes);

void event_set_deinit(struct event_set *set);

/* The kernel's own count of the samples that it has lost. */
uint64_t event_set_lost(const struct event_set *set);
