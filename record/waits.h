/* The labels `wait` and `holder`. */
#pragma once

#include "profile/profile.h"
#include "util/wait.h"

/* Returns SET with the labels of WAIT. HOLDER is the stack of a lock's owner, or NO_INDEX. */
uint32_t waits_add_labels(struct profile *profile, uint32_t set, const struct wait *wait,
                          uint32_t holder);

/* Corrects the waits that only the frames explain: for the collector, and for a thread's end. */
void waits_refine(struct profile *profile);
