/* What diff and compare share: the options, the outputs and the exit status. */
#pragma once

#include "analysis/diff.h"
#include "cli/destination.h"
#include "cli/filters.h"

extern const struct option_group comparison_output_options, comparison_limit_options;

/* Checks the options and that each file can be written, so call it before any long work. */
MUST_CHECK struct error *comparison_find_destinations(const struct arguments *arguments,
                                                      destination_vector *destinations);

struct comparison {
    struct filtered sides[SIDE_COUNT];
    struct diff *diff;
};

#define AUTO_COMPARISON CLEANUP(comparison_deinit)

/*
 * Filters and compares PROFILES, each of which holds RUNS runs. They and NAMES must outlive
 * COMPARISON, which starts zeroed and needs comparison_deinit also after an error.
 */
MUST_CHECK struct error *comparison_init(struct comparison *comparison,
                                         const struct arguments *arguments,
                                         struct profile *const profiles[SIDE_COUNT],
                                         const char *const names[SIDE_COUNT], uint32_t runs);
void comparison_deinit(struct comparison *comparison);

/* Prints the profiles' notes, writes every output, and opens the browser if asked. */
MUST_CHECK struct error *comparison_write(const struct comparison *comparison,
                                          const struct arguments *arguments,
                                          const destination_vector *destinations);

/* Returns the exit status by --fail-above, and says why unless it is 0. */
int comparison_status(const struct comparison *comparison, const struct arguments *arguments);
