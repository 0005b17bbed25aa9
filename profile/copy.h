/* Copying items from one profile into another, each on first use: the basis of filters and merges.
 */
#pragma once

#include "profile/profile.h"

struct profile_copy {
    struct profile *to;
    const struct profile *from;

    /* These hold the index in `to` plus 1, or 0. A caller may fill in its own stacks. */
    uint32_t *threads, *functions, *codes, *frames, *stacks, *label_sets;
    const bool *keeps_bins; /* which of the durations copy_intervals adds; NULL for all */
    struct index_table code_index;
    VECTOR(uint32_t) path;
};

#define AUTO_COPY CLEANUP(copy_deinit)

void copy_init(struct profile_copy *copy, struct profile *to, const struct profile *from);
void copy_deinit(struct profile_copy *copy);

/* Returns a profile with FROM's command, events, notes and the like, and with empty tables. */
struct profile *copy_description(const struct profile *from);

/* These take an index in `from`, and return the index in `to`. NO_INDEX stays NO_INDEX. */
uint32_t copy_thread(struct profile_copy *copy, uint32_t thread);
uint32_t copy_function(struct profile_copy *copy, uint32_t function);
uint32_t copy_frame(struct profile_copy *copy, uint32_t frame);
uint32_t copy_stack(struct profile_copy *copy, uint32_t stack);

/* Adds TALLY, which is of `from`, to STACK, which is of `to`. */
void copy_tally(struct profile_copy *copy, struct tally tally, uint32_t stack);

/* Adds all tallies, with the frame of `to` that FRAMES gives in the place of each of `from`. */
void copy_with_frames(struct profile_copy *copy, const uint32_t *frames);

/* Returns the caller of each span of PROFILE, or NO_INDEX. The caller frees the array. */
uint32_t *span_parents(const struct profile *profile);
/*
 * Adds the spans for which KEEP holds (all, for NULL), each under its nearest kept caller, and the
 * markers of the whole process and of THREADS (all, for NULL). They come DELAY nanoseconds later,
 * and the spans must then start after those that `to` has. Adds the durations too.
 */
void copy_intervals(struct profile_copy *copy, const bool *keep, const bool *threads,
                    uint64_t delay);
