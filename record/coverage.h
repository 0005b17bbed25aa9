/* What the samples of a live process have missed, and the notes that tell the user. */
#pragma once

#include "perf/live/sampler.h"
#include "profile/profile.h"

/* A zeroed one has missed nothing. */
struct coverage {
    uint64_t lost_bookkeeping; /* records about mappings and threads, since the last profile */
    /* What samples lack because they come without the Lisp's second stack. */
    enum { LACKS_NOTHING, LACKS_CALLERS_OF_C, LACKS_ALL_CALLERS } lack;
};

/* Notes on PROFILE what was lost, and why it is empty if it is. HAS_BEGUN: the delay has passed. */
void coverage_note_losses(struct coverage *coverage, bool has_begun, struct profile *profile);

/* Notes what SAMPLER could not reach, or had to leave out. */
void coverage_note_sampler(struct sampler *sampler, struct profile *profile);
