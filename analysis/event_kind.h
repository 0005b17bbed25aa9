/* What a profile's weights measure, and the words for it. */
#pragma once

#include "analysis/measure.h"
#include "util/error.h"

/* The event of a profile whose input does not say what was sampled. */
#define EVENT_UNNAMED "samples"

/* What completes "60% of your ...": "time", "allocation", or the event's name. */
const char *event_noun(const struct profile *profile);

/* A weight for people, with its unit: printf("%s", event_quantity(unit, weight).text). */
struct quantity {
    char text[32];
};
struct quantity event_quantity(enum weight_unit unit, uint64_t weight);

/* Refuses two profiles whose weights cannot be added or compared. */
MUST_CHECK struct error *event_check_alike(const struct profile *a, const struct profile *b);
