/*
 * Filters that change stacks. Each returns a new profile, which the caller owns. The total stays
 * the same unless the filter says otherwise. Where a stack loses its innermost frames, their weight
 * goes to the caller that is left, and so does their count, unless it counts calls.
 */
#pragma once

#include "analysis/format_options.h"
#include "util/error.h"

/* Where the samples go whose outermost frame is too small to show. */
#define NAME_OTHER "[other]"

/* Turning a stack over shares nothing with its parent, so the result can be far larger. */
enum { MAX_INVERTED_STACKS = 20000000, MAX_INVERTED_FRAMES = 1000000000 };

/* Keeps the frames in these packages (the list ends with NULL). Drops stacks that have none. */
MUST_CHECK struct error *reshape_packages(const struct profile *profile, const char *const *typed,
                                          struct profile **reshaped);

/* A call to a function that is already on the stack goes back to that frame: A B A C is A C. */
struct profile *reshape_fold_recursion(const struct profile *profile);

/* Makes each place in a function a function of its own: NAME+0x1f. */
struct profile *reshape_offsets(const struct profile *profile);

/* Gives each function its short name. */
struct profile *reshape_short_names(const struct profile *profile);

/* Makes one frame of those that analysis/startup.h finds. */
struct profile *reshape_fold_startup(const struct profile *profile);

/* Puts the innermost frame first, and keeps at most DEPTH frames. Spans are dropped. */
MUST_CHECK struct error *reshape_invert(const struct profile *profile, uint32_t depth,
                                        struct profile **reshaped);

/* Keeps the DEPTH outermost frames. DEPTH is at least 1. */
struct profile *reshape_max_depth(const struct profile *profile, uint32_t depth);

/* Cuts the subtrees of the call tree that are under the minimums of OPTIONS. */
struct profile *reshape_cut_small(const struct profile *profile,
                                  const struct format_options *options);

/* Starts each stack with the frame [KEY VALUE]; or, if KEY is NULL, with [thread ID NAME]. */
struct profile *reshape_by(const struct profile *profile, const char *key);
