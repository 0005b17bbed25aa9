/* What a profile measures and the words for it, also where the input left something unsaid. */
#pragma once

#include "analysis/format_options.h"
#include "util/buffer.h"
#include "util/error.h"

/* The event that the tallies are of. */
const struct profile_event *measure_event(const struct profile *profile);

/* Whether it is of the objects in a heap, and its frames are roots and types. */
bool measure_is_census(const struct profile *profile);

/* "samples", "calls" or "objects". */
const char *measure_count_name(const struct profile *profile);

/* "nanoseconds", "bytes" or "events". */
const char *measure_weight_name(const struct profile *profile);

/*
 * OPTIONS for a format whose readers work out shares from its one number. That is the weight also
 * where counts of samples would give other shares.
 */
struct format_options measure_true_to_shares(const struct profile *profile,
                                             const struct format_options *options);

/* Appends the number that OPTIONS choose and PART's share: "1,204 samples, 60.20%". */
void measure_append(struct buffer *out, const struct profile *profile,
                    const struct format_options *options, struct amount part, struct amount whole);

bool measure_is_cpu_time(const struct profile *profile);

/* CPU time over the time that passed; 0 if that is not what PROFILE measures. */
double measure_busy_cores(const struct profile *profile);

/* The command, or failing that a word for the profile. */
const char *measure_title(const struct profile *profile);

/* Thread number INDEX, or a nameless one if the profile has no such thread. */
const struct thread *measure_thread(const struct profile *profile, uint32_t index);

/* The event of a profile whose input does not say what was sampled. */
#define EVENT_UNNAMED "samples"

/*
 * Where such an input has fractions, its numbers are multiplied by a scale, which the event's name
 * then tells: "samples x 1000". Any other profile has the scale 1.
 */
uint64_t event_scale(const struct profile *profile);
/* Raises the scale of the event that is shown, unless it is named or its total would not fit. */
void event_raise_scale(struct profile *profile, uint64_t scale);
/* Gives two profiles the same scale, so that they can be added or compared. */
void event_match_scales(struct profile *a, struct profile *b);

/* What completes "60% of your ...": "time", "allocation", "heap", or the event's name. */
const char *event_noun(const struct profile *profile);

/* A weight for people, with its unit: printf("%s", event_quantity(unit, weight).text). */
struct quantity {
    char text[32];
};
struct quantity event_quantity(enum weight_unit unit, uint64_t weight);

/* Refuses two profiles whose weights cannot be added or compared. */
MUST_CHECK struct error *event_check_alike(const struct profile *a, const struct profile *b);
