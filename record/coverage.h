/* What the samples of a live process have missed, and the notes that tell the user. */
#pragma once

#include "perf/live/sampler.h"
#include "profile/profile.h"

/* A zeroed one has missed nothing. */
struct coverage {
    uint64_t lost_bookkeeping; /* records about mappings and threads, since the last profile */
    bool lacks_second_stack;   /* the Lisp has one, and samples come without it */
};

/* Notes on PROFILE what was lost, and why it is empty if it is. HAS_BEGUN: the delay has passed. */
void coverage_note_losses(struct coverage *coverage, bool has_begun, struct profile *profile);

/* Notes what SAMPLER could not reach, or had to leave out. */
void coverage_note_sampler(struct sampler *sampler, struct profile *profile);
