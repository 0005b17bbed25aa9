/*
 * Turns CPU samples, context switches and looks into samples of elapsed time. Each has its `wait`.
 *
 * The switches say exactly when each thread ran and when it was away. That time is placed so:
 *
 *   running      Each CPU sample has its period. What they do not cover has no stack: without
 *                privilege, the time in the kernel; in a virtual machine, what its host took.
 *   away, long   It has its own time, and the stack that a look found. So has one that spans a
 *                stall of the machine. That has stretched it and kept us from seeing it, so others
 *                of its length must not stand for it.
 *   away, short  Only some are seen. They are classed by length, and each look stands for the time
 *                of its class divided by the looks that hit it. So neither the briefest, which may
 *                be over before they are read, nor a round that comes late shifts time between
 *                classes. What a thread has got too much or too little is evened out gradually.
 *   preempted    An interrupt comes at a random place, so the next CPU sample will do. But a thread
 *                that wakes another may lose its CPU in that very call. With privilege the
 *                registers show that, and it is looked at like a sleeper. Without, the next sample
 *                gets the time only if there was one before too, with no sleep between them.
 */
#pragma once

#include "perf/live/lookout.h"

struct wall;

struct wall_options {
    uint64_t period; /* the nanoseconds that each sample for `next` stands for */
    struct event_sink next;
    bool has_cpu_clocks; /* the samples come from each CPU's clock, and not from each thread's */
};

struct wall *wall_create(const struct wall_options *options);
void wall_destroy(struct wall *wall);

/* Takes the sampler's events. */
struct event_sink wall_sink(struct wall *wall);

/* Time counts from START to END. Both are FOREVER at first. */
void wall_set_span(struct wall *wall, uint64_t start, uint64_t end);

/* Looks come in order, before the events of their time, and in rounds about INTERVAL apart. */
void wall_add_look(struct wall *wall, const struct look *look, uint64_t interval);

/* We were to wake at DUE, and did at WOKE. This comes in order with the looks. */
void wall_add_waking(struct wall *wall, uint64_t due, uint64_t woke);

/*
 * The sink has had all events up to TIME. Passes on the time of those that are away: all of it if
 * IS_FINAL, and otherwise in larger pieces.
 */
MUST_CHECK struct error *wall_advance(struct wall *wall, uint64_t time, bool is_final);

/* How many samples of running threads had no stack, since the last call. */
uint64_t wall_take_unseen(struct wall *wall);
