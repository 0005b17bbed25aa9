/* What the samples of a live process have missed, and the notes that tell the user. */
#pragma once

#include "profile/profile.h"

/* A zeroed one has missed nothing. */
struct coverage {
    uint64_t lost_bookkeeping; /* records about mappings and threads, since the last profile */
    bool lacks_second_stack;   /* the Lisp has one, and samples come without it */
    uint64_t ended_threads;
    uint64_t user_time, user_time_at_start; /* by the target's own count */
    uint64_t sampled_time;                  /* in the profiles so far */
};

/* Notes on PROFILE what was lost, and why it is empty if it is. HAS_BEGUN: the delay has passed. */
void coverage_note_losses(struct coverage *coverage, bool has_begun, struct profile *profile);

/* Counts PROFILE, which is of CPU time. If it IS_LAST, notes the time that had no samples. */
void coverage_note_unsampled(struct coverage *coverage, bool is_last, struct profile *profile);
