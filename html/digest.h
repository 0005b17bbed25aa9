/*
 * What the viewer needs besides the saved profile. It is worked out here, by the code that the
 * terminal's reports use, so that the two cannot disagree.
 */
#pragma once

#include "analysis/diff.h"
#include "report/format.h"

/* The label that says which side of a comparison a sample is from, and its values. */
#define DIGEST_SIDE_KEY "profile"
extern const char *const digest_sides[SIDE_COUNT];

/*
 * Writes a JSON object that holds no "<". It has the members of html/charges.h, and:
 *   noun        what is measured, as in "72% of your time"
 *   names       for each function, its short name if that is another; none under --names full
 *   fronts      for each of the system's functions, what a programmer calls that part
 *   limits      the constants by which the viewer judges its sums
 *   packages    names: of Lisp packages, and in brackets of foreign modules and the like
 *   packageOf   for each function, an index into `packages`
 *   ownerOf     for each function, its enum owner
 *   keys        of labels: each `key`, with its `valueOfSet` for each set, as text
 *   waitAnswer, waitDetails, spanTable   the lines of report/waits_text.h
 *   idleOfTally a digit for each tally, 1 if it is idle; empty if none is
 *   comparison  only with a DIFF: that label's `key` and `sides`, the sides' `names`, their
 *               number of `runs`, the `threshold` in percent, the `lines` of the outcome, and
 *               `flags`: each `unit` with its `functions`, its `word`, and whether it `grew`
 *   options     the viewer's initial `addresses`, `minPercent`, `minCount` and `internals`
 */
void digest_write(const struct profile *profile, const struct format_options *options,
                  const struct diff *diff, FILE *out);
