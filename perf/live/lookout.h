/*
 * Looks at the threads that are off the CPUs, in rounds whose times do not depend on the program.
 *
 * It is told of each switch as soon as that is in a ring, long before the events are in order. So
 * it knows whom to look at, and reads a stack only once for each time that a thread is away. A look
 * may still be spoilt by a thread that runs meanwhile: perf/live/wall.h sees to that.
 */
#pragma once

#include "perf/live/sleeping_stack.h"
#include "util/clock.h"

struct look {
    int32_t tid;
    uint64_t round, end; /* when the round began, and when this look was over */
    struct wait wait;
    struct sleeping_stack *stack; /* NULL if an earlier look has it, or it cannot be had */
};

struct lookout_options {
    uint64_t period; /* rounds come no more often than this, on average */
    /* What is known of the stacks of a thread whose stack pointer is SP. */
    struct stack_places (*find_stacks)(void *context, pid_t pid, pid_t tid, uint64_t sp);
    /* Completes WAIT, if the futex at ADDRESS is the Lisp's. */
    void (*identify)(void *context, pid_t pid, uint64_t address, struct wait *wait);
    /* Takes over the look's stack. */
    void (*tell)(void *context, const struct look *look);
    void *context;
};

struct lookout;

struct lookout *lookout_create(const struct lookout_options *options);
void lookout_destroy(struct lookout *lookout);

/* Takes a switch, or a sample of one, in any order. */
void lookout_glimpse(struct lookout *lookout, const struct event *event);
/* Takes the events in order of time, for the threads that come and go. */
void lookout_follow(struct lookout *lookout, const struct event *event);

uint64_t lookout_next_round(const struct lookout *lookout);
/* The mean time between rounds, which grows with their cost. */
uint64_t lookout_interval(const struct lookout *lookout);
/* The glimpses must be up to date. */
void lookout_go_round(struct lookout *lookout);

/* Whether the kernel has refused to show a thread. */
bool lookout_was_refused(const struct lookout *lookout);

/* With rounds at INTERVAL, an absence of this length is hardly ever missed. */
static inline uint64_t long_absence(uint64_t interval)
{
    return MAX(3 * interval, 20 * MILLISECOND);
}
