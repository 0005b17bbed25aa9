/* Arithmetic on counts and weights. Sums saturate. */
#pragma once

#include "util/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct amount {
    uint64_t count, weight;
};

static inline uint64_t amount_sum(uint64_t a, uint64_t b)
{
    return a > INT64_MAX || b > INT64_MAX - a ? INT64_MAX : a + b;
}

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->count = amount_sum(sum->count, more.count);
    sum->weight = amount_sum(sum->weight, more.weight);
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

/* Whether COUNT flawed samples among TOTAL could change a conclusion, and are worth a warning. */
static inline bool count_is_notable(uint64_t count, uint64_t total)
{
    return count > 1 && count >= total / 100;
}

/* For qsort: the larger comes first. */
static inline int amount_compare(struct amount a, struct amount b)
{
    return a.weight != b.weight ? COMPARE(b.weight, a.weight) : COMPARE(b.count, a.count);
}
