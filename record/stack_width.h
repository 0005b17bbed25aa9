/*
 * Chooses how much stack each sample copies. Wide copies cost time and room in the rings, so they
 * last only while they are needed, and longer with each relapse.
 */
#pragma once

#include "perf/live/sampler.h"

struct stack_width {
    bool has_priority; /* we run before the target does, so the rings are emptied in time */
    uint64_t wide_until, hold;
};

enum sampling stack_width_start(struct stack_width *width, uint64_t now);

/*
 * Returns how to go on from CURRENT. IS_NEEDED: a narrow copy would have cut a recent stack.
 * IS_PRESSED: the rings are close to overflowing.
 */
enum sampling stack_width_choose(struct stack_width *width, enum sampling current, uint64_t now,
                                 bool is_needed, bool is_pressed);
