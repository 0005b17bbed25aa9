/* Costs that are particular to Lisp, and the user's functions and lines that cause them. */
#pragma once

#include "analysis/advice_rules.h"
#include "analysis/own_time.h"

/* A rule gives advice if it reaches its own `min_percent`, and these. */
enum {
    ADVICE_MIN_SAMPLES = 10,
    ADVICE_MIN_CULPRIT_PERCENT = 4, /* of the profile, for its heaviest unit */
    ADVICE_SOLE_PERCENT = 90,       /* of the cost: a unit with less shares it with others */
    MAX_ADVICE = 3,
};

/* What the samples that end in one stack count for. */
struct advice_finding {
    uint8_t rule;            /* or NO_RULE */
    uint32_t unit;           /* NO_INDEX if there is nobody to name */
    uint32_t function, line; /* the line is in that function's file, and may be 0 */
};

/*
 * Returns a finding for each stack, which the caller frees. All that needs the whole profile is
 * settled in them, so the advice for a part of the samples follows by sums alone.
 */
struct advice_finding *advice_of_stacks(const struct profile *profile, const struct own_time *own);

struct advice {
    const struct advice_rule *rule;
    struct amount amount;
    uint32_t unit;           /* the heaviest; of equals, the first; NO_INDEX for nobody */
    uint32_t function, line; /* that unit's heaviest; of equals, the first */
    bool is_shared;
};

typedef VECTOR(struct advice) advice_vector;

/* Returns at most MAX_ADVICE pieces, the heaviest first; of equals, that of the first rule. */
advice_vector advice_find(const struct profile *profile, const struct own_time *own);
