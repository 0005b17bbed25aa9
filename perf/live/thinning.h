/*
 * Lowers the rate when samples come faster than we can name them.
 *
 * Threads that have inherited an event do not follow a change of its period. So the kernel's rate
 * stays, and we take one sample in so many, at random, and leave the others unread in the ring. One
 * that is taken counts for that many. Whether a sample is taken, and what it counts for, both
 * depend on its time alone, so a change of the stride misweighs none that is on its way.
 */
#pragma once

#include "util/vector.h"

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one takes every sample. */
struct thinning {
    VECTOR(struct stride {
        uint64_t since;
        uint32_t size;
    }) strides;
    uint32_t largest; /* of the strides since it was last set to 0 */

    /* Since `began`. The owner adds to `rest`, the time for which it had nothing to do. */
    uint64_t began, rest;
    /* It also keeps the longest time for one event. That is a library being read, only once. */
    uint64_t longest;
    uint64_t taken, named;
};

void thinning_deinit(struct thinning *thinning);

/* Whether to take the sample that has this TIME. */
bool thinning_takes(struct thinning *thinning, uint64_t time);

/* A sample that was taken is being named. Returns how many it counts for. */
uint32_t thinning_count(struct thinning *thinning, uint64_t time);

/* Chooses the stride for the samples after NOW, which is later than any that was offered. */
void thinning_adjust(struct thinning *thinning, uint64_t now);
