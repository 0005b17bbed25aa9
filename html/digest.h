/*
 * What the viewer needs besides the saved profile. It is worked out here, by the code that the
 * terminal's reports use, so that the two cannot disagree.
 */
#pragma once

#include "report/format.h"

/*
 * Writes a JSON object that holds no "<":
 *   verdict     the summary's first sentence
 *   hottest     the function that it names, or -1
 *   advice      objects: a `text`, the `functions` that it names, and a `remedy`
 *   packages    names: of Lisp packages, and in brackets of foreign modules and the like
 *   packageOf   for each function, an index into `packages`
 *   isInternal  for each function, 1 if it is part of the Lisp implementation or its runtime
 *   keys        of labels: each `key`, with its `valueOfSet` for each set, as text
 *   options     the viewer's initial `addresses`, `minPercent` and `minCount`
 */
void digest_write(const struct profile *profile, const struct format_options *options, FILE *out);
