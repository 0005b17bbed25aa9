/* What the samples of each stack are charged to, so that the viewer can sum any choice of them. */
#pragma once

#include "analysis/own_time.h"
#include "report/format.h"

/*
 * Writes these members of a JSON object, each after a comma. A table is an object of columns, and
 * -1 is none. texts          what the tables' names are indexes into units          those of OWN:
 * `name`, `owner`, `isUnknown`, `isBuild`, and `reach`, the highest level at which the unit can be
 * the verdict charges        the `unit`; the `function` and `line` that are charged, and a number
 * for that `place`; the function of the `method`; the names of the `call` and the `library`; and
 * for advice the `rule`, and the `culprit` unit with its `culpritFunction` and `culpritLine`
 *   chargeOfTally  an index into `charges`
 *   rules          of advice: each `cost`, `remedy`, `minPercent` and `blamesNobody`
 *   folding        a digit for each stack: 0 if its frame stays when the system's are folded, 1 if
 * it goes, 2 if it is part of the start-up. Zeros at the end are left out
 */
void charges_write(const struct profile *profile, const struct own_time *own,
                   const struct format_options *options, FILE *out);
