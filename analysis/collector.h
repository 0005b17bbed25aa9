/* What a profile's markers say of its garbage collections. */
#pragma once

#include "profile/profile.h"

enum collector_cost {
    COLLECTOR_RUNS_OFTEN, /* little survives, or nothing is known: the rate of allocation counts */
    COLLECTOR_COPIES,     /* most of the time goes into what survives */
    COLLECTOR_RECOPIES,   /* the same, again and again, while the heap does not grow */
};

struct collector_totals {
    uint64_t count;
    uint64_t pause, longest;      /* nanoseconds */
    const struct marker *slowest; /* the longest; NULL if there are only sums */
    enum collector_cost cost;
};

struct collector_totals collector_totals(const struct profile *profile);
