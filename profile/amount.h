/* Arithmetic on counts and weights. Sums saturate, as the profile's own do. */
#pragma once

#include "profile/profile.h"

static inline uint64_t amount_sum(uint64_t a, uint64_t b)
{
    return a > INT64_MAX || b > INT64_MAX - a ? INT64_MAX : a + b;
}

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->count = amount_sum(sum->count, more.count);
    sum->weight = amount_sum(sum->weight, more.weight);
}

static inline struct amount amount_of(const struct tally *tally)
{
    return (struct amount){tally->count, tally->weight};
}

static inline bool amount_is_zero(struct amount amount)
{
    return !amount.count && !amount.weight;
}

/* Shares follow the weight; they follow the count only if nothing has a weight. */
static inline double amount_percent(struct amount part, struct amount whole)
{
    if (whole.weight)
        return 100.0 * (double)part.weight / (double)whole.weight;
    return whole.count ? 100.0 * (double)part.count / (double)whole.count : 0;
}

/* For qsort: the larger comes first. */
static inline int amount_compare(struct amount a, struct amount b)
{
    return a.weight != b.weight ? COMPARE(b.weight, a.weight) : COMPARE(b.count, a.count);
}
