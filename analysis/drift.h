/* How much slower the machine was in one run than in another, as far as their profiles show. */
#pragma once

#include "util/vector.h"

/* A part of the program that has much time in both runs. */
struct gauge {
    double ratio;    /* of its time after to its time before */
    double variance; /* that sampling gives the ratio, relative to it */
};

typedef VECTOR(struct gauge) gauge_vector;

struct drift {
    double factor;  /* 1 if none is known */
    double scatter; /* the standard deviation, as a fraction, of the parts around it */
};

/*
 * Each gauge has one vote, so a change in the heaviest is not taken for drift. Nor is a common
 * change of more than LIMIT percent.
 */
struct drift drift_of(const gauge_vector *gauges, double limit);
