/* Two profiles compared by the own time of their functions. docs/comparing.md has the rules. */
#pragma once

#include "analysis/diff_model.h"
#include "util/error.h"

#define AUTO_DIFF CLEANUP(diff_destroy_indirect)

/*
 * PROFILES need owners_assign. They and the texts of NAMES must outlive the result. Profiles of
 * different events are refused.
 */
MUST_CHECK struct error *diff_create(const struct profile *const profiles[SIDE_COUNT],
                                     const char *const names[SIDE_COUNT],
                                     const struct diff_options *options, struct diff **diff);
void diff_destroy_indirect(struct diff **diff);

/* The standard error that sampling alone gives CHANGE's growth. */
double diff_sampling_error(const struct diff *diff, const struct change *change);

/* The least growth that matters, as a weight. */
double diff_floor(const struct diff *diff);

/* The call out of ROW's unit that has most of its change in own time, for people; or NULL. */
const char *diff_cause(const struct diff *diff, const struct diff_row *row);

/* Whether the profiles are of time, which depends on the machine, and not of bytes or the like. */
bool diff_is_of_time(const struct diff *diff);

static inline bool change_matters(const struct change *change)
{
    return change->verdict == VERDICT_LESS || change->verdict == VERDICT_MORE;
}

/* The change as measured, drift included. */
double change_measured_growth(const struct change *change);
double change_measured_percent(const struct change *change);
