/* The filter options, and the order in which they apply. */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"

extern const struct option_group filter_options;

/* Two of its rows, for commands that have no other filters. */
#define OWN_OPTION                                                                                 \
    {                                                                                              \
        "own", 0, OPTION_TEXT, "PACKAGE",                                                          \
            "count this package as your code, and all others as libraries (may be repeated)"       \
    }
#define NAMES_OPTION                                                                               \
    {                                                                                              \
        "names", 0, OPTION_TEXT, "STYLE",                                                          \
            "short or full; by default short for people, and full in what a script may read",      \
            .choice = filters_names_choice                                                         \
    }

const char *filters_names_choice(size_t index);
bool filters_want_short_names(const struct arguments *arguments, bool is_for_people);

/* A profile after the filters of a command line. With none, both stages are the profile itself. */
struct filtered {
    const struct profile *chosen; /* by the filters that keep stacks whole */
    const struct profile *shaped; /* then by the others, but for --min-percent and --min-count */
    const struct profile *folded; /* see filters_fold_startup */
    struct profile *owned_chosen, *owned_shaped, *owned_folded; /* private */
};

#define AUTO_FILTERED CLEANUP(filtered_deinit)

/* Refuses what can be refused without a profile, so that no run is made in vain. */
MUST_CHECK struct error *filters_check(const struct arguments *arguments);

/* Does owners_assign of analysis/owners.h, by --own. */
void filters_assign_owners(const struct arguments *arguments, struct profile *profile);

/* Assigns the owners first. FILTERED starts zeroed, and needs filtered_deinit also after an error.
 */
MUST_CHECK struct error *filters_apply(const struct arguments *arguments, struct profile *profile,
                                       struct filtered *filtered);
/* Sets `folded`: like `shaped`, but the start-up was made one frame before the stacks changed. */
MUST_CHECK struct error *filters_fold_startup(const struct arguments *arguments,
                                              struct filtered *filtered);
void filtered_deinit(struct filtered *filtered);

bool filters_are_given(const struct arguments *arguments);
