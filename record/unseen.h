/*
 * CPU time that the threads' own clocks could not sample: the difference between what the kernel
 * has charged to the processes and what the samples stand for.
 *
 * A thread that ends takes with it the part of a period that it had begun. Where time in the kernel
 * gives no samples, that is missing too, and nothing tells whose it was. It goes to the short
 * threads only as far as they can account for it: up to one period each, with their own time.
 */
#pragma once

#include "perf/live/sampler.h"

struct usage {
    uint64_t time, system_time; /* the second is a part of the first */
    struct sampler_counts counts;
};

/* Set the first two, and zero the rest. */
struct unseen {
    uint64_t period;
    bool sees_kernel;
    struct usage first, latest;
    uint64_t periods; /* that were found since `first` */
};

/* Counts anew, from the latest reading. */
void unseen_restart(struct unseen *unseen);

/* Returns how many more periods of short threads there are, by `latest`. */
uint64_t unseen_take_periods(struct unseen *unseen);

/* The time in the kernel that is neither in the samples nor in those periods. */
uint64_t unseen_system_time(const struct unseen *unseen);
