/* How much an amount changed, judged by pairs of runs on a machine whose speed varies. */
#pragma once

#include <stddef.h>

/* Two runs that were made one right after the other. Neither amount is negative. */
struct pair {
    double before, after;
};

/* Changes in percent of the amount before. They are infinite where there was none. */
struct spread {
    double percent;   /* the typical one */
    double low, high; /* the range that the pairs leave open, with 95% confidence or more */
    double growth;    /* the typical change as an amount, of all the pairs together */
};

/* COUNT is at least 2. The range of `growth` reaches at least LEAST_MARGIN to either side. */
struct spread spread_of(const struct pair *pairs, size_t count, double least_margin);

/* Puts the least first. */
void spread_sort(double *values, size_t count);
