/* The filter options, and the order in which they apply. */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"

extern const struct option_group filter_options;

/* A profile after the filters of a command line. With none, both stages are the profile itself. */
struct filtered {
    const struct profile
        *chosen; /* by --thread, --where, --focus, --ignore and --thin: whole stacks */
    const struct profile *shaped; /* then by the others, but for --min-percent and --min-count */
    struct profile *owned_chosen, *owned_shaped; /* private */
};

#define AUTO_FILTERED CLEANUP(filtered_deinit)

/* Refuses what can be refused without a profile, so that no run is made in vain. */
MUST_CHECK struct error *filters_check(const struct arguments *arguments);

/* FILTERED starts zeroed, and needs filtered_deinit also after an error. */
MUST_CHECK struct error *filters_apply(const struct arguments *arguments,
                                       const struct profile *profile, struct filtered *filtered);
void filtered_deinit(struct filtered *filtered);

bool filters_are_given(const struct arguments *arguments);
