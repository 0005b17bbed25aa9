/*
 * The samples of the profile being made. Looking up DWARF and source files would stall the sampler,
 * so its frames are still locations; record/naming.h turns it into a real profile.
 */
#pragma once

#include "profile/profile.h"
#include "record/chain_cache.h"
#include "symbols/unwind/unwind.h"

/* The frames of its stacks: these three, and FIRST_LOCATION plus the index of any location. */
enum { RAW_TRUNCATED, RAW_LOST, RAW_SHORT_THREADS, FIRST_LOCATION };

struct raw_profile {
    struct profile *tables;        /* all but its functions, codes and frames are in use */
    uint64_t start;                /* of the timeline, on the events' clock */
    uint64_t last_time;            /* of a sample */
    uint64_t samples;              /* lost ones too */
    VECTOR(struct amount) sums;    /* by event */
    uint64_t contested, uncertain; /* samples of the shown event with a frame of that sort */
    bool has_kernel_frames;
    struct chain_cache chains;
    VECTOR(struct step { uint32_t frame, stack; }) path; /* of the previous sample, from its root */
};

/* Makes RAW empty. It may be zeroed before. */
void raw_profile_reset(struct raw_profile *raw, uint32_t shown_event, uint64_t start);
void raw_profile_deinit(struct raw_profile *raw);

/* Finds the stack of the user frames in UNWOUND, with the KERNEL chain below them. */
struct placement raw_profile_place(struct raw_profile *raw, struct symbolizer *symbolizer,
                                   const struct unwound *unwound, struct callchain kernel);

/* A sample is added in two steps. The first fills in TALLY's stack, and the second its bucket. */
void raw_profile_count(struct raw_profile *raw, struct tally *tally, struct placement placement);
void raw_profile_tally(struct raw_profile *raw, uint64_t time, struct tally *tally);
/* Both, for lost samples. */
void raw_profile_add_lost(struct raw_profile *raw, uint64_t time, struct tally *tally);
/* Settles the tallies, and gives each lost sample the weight of the average one of its event. Call
 * it before naming. */
void raw_profile_weigh_lost(struct raw_profile *raw);
