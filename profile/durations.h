/*
 * How long spans took. A profile has a histogram for each name, and the samples of a span have its
 * class as a label, so that neither grows with the number of spans.
 */
#pragma once

#include "profile/profile.h"

/* Adds MORE, whose `from` may be any duration in its bin, to the histogram of its name. */
void durations_add(struct profile *profile, struct duration_bin more);

struct span_statistics {
    const char *name;
    uint64_t count, total, median, p99, longest;
};

typedef VECTOR(struct span_statistics) span_statistics_vector;

/* One for each name, that with the largest total first. */
span_statistics_vector durations_statistics(const struct profile *profile);

/* Classes are numbered from 0, and have round limits. Returns the class that holds DURATION. */
unsigned duration_class(uint64_t duration);
uint64_t duration_class_start(unsigned class);

/* The value of the label, such as "10-12 ms". */
struct duration_text {
    char text[48];
};
struct duration_text duration_class_text(unsigned class);
/* Returns the class that has TEXT, or NO_INDEX. */
uint32_t duration_class_of_text(const char *text);
