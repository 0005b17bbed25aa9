/*
 * Turns CPU samples and context switches into samples of elapsed time.
 *
 * Switch records say exactly how long each thread was awake and asleep. Time awake goes to the
 * thread's next CPU sample. Time asleep goes to the stacks that are read from outside while the
 * thread is asleep. The thread is not disturbed, so none of its system calls fails.
 */
#pragma once

#include "perf/event.h"
#include "perf/live/sleeping_stack.h"

struct wall;

struct wall_options {
    uint64_t period; /* the nanoseconds that each sample for `next` stands for */
    struct event_sink next;
    /* May be NULL. */
    struct second_stack_place (*find_second_stack)(void *context, pid_t pid, pid_t tid);
    void *context;
};

struct wall *wall_create(const struct wall_options *options);
void wall_destroy(struct wall *wall);

/* Takes the sampler's events. */
struct event_sink wall_sink(struct wall *wall);

/* Time counts from START to END. Both are FOREVER at first. */
void wall_set_span(struct wall *wall, uint64_t start, uint64_t end);

/* Reads the stacks of the threads that are asleep now. Call it often, at irregular times. */
void wall_observe(struct wall *wall);

/*
 * The sink has had all events up to TIME. Passes on the time slept so far: all of it if IS_FINAL,
 * and otherwise in larger pieces.
 */
MUST_CHECK struct error *wall_advance(struct wall *wall, uint64_t time, bool is_final);

/* Whether the kernel has refused to show a sleeping thread's stack. */
bool wall_was_refused(const struct wall *wall);
