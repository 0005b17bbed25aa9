/* Gives names, lines and inlined calls to the locations that were sampled, once at the end. */
#pragma once

#include "profile/profile.h"
#include "symbols/kernel_symbols.h"
#include "symbols/location.h"

/* The frames of a raw profile: these two, and FIRST_LOCATION plus the index of any location. */
enum { RAW_TRUNCATED, RAW_LOST, FIRST_LOCATION };

struct naming_options {
    const struct location_table *locations;
    const struct kernel_symbols *kernel; /* may be NULL */
    bool has_sources;                    /* Lisp source files on this machine are the ones meant */
    bool is_slight; /* there are too few samples to be worth a wait for DWARF */
};

/* Adds the stacks and tallies of RAW to PROFILE, with the code of the hottest functions. */
void naming_convert(const struct naming_options *options, const struct profile *raw,
                    struct profile *profile);
