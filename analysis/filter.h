/*
 * Filters that choose samples. Each returns a new profile, which the caller owns, in which the
 * chosen stacks are whole. analysis/reshape.h has the filters that change stacks.
 */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/* Lists of what the user typed end with NULL. */

/* Keeps the threads with one of these IDs or names, or else whose names hold one of them. */
MUST_CHECK struct error *filter_threads(const struct profile *profile, const char *const *typed,
                                        struct profile **filtered);

/*
 * Each of TYPED is KEY=VALUE, as analysis/caption.h writes the value. Keeps the samples that have
 * one of the values for each of the keys, and the spans and markers of their threads.
 */
MUST_CHECK struct error *filter_where(const struct profile *profile, const char *const *typed,
                                      struct profile **filtered);

/* Refuses TYPED unless it has that form. OPTION is for the message. */
MUST_CHECK struct error *filter_check_where(const char *option, const char *typed);

/* The same for the sets of labels, and the bins of durations, that have a flag. */
struct profile *filter_label_sets(const struct profile *profile, const bool *sets,
                                  const bool *bins);

/* Keeps the stacks that hold one of these functions, which are found as analysis/lookup.h says. */
MUST_CHECK struct error *filter_focus(const struct profile *profile, const char *const *typed,
                                      struct profile **filtered);

/* Drops the stacks that hold one of them. One that the profile lacks only gets a note. */
MUST_CHECK struct error *filter_ignore(const struct profile *profile, const char *const *typed,
                                       struct profile **filtered);

/* Keeps at most LIMIT samples of the shown event. Each stack keeps its share of them, to within
 * one. */
struct profile *filter_thin(const struct profile *profile, uint64_t limit);

/* Makes the events' numbers agree with the tallies that are left of those of BEFORE. */
void filter_recount(struct profile *profile, const struct profile *before);
