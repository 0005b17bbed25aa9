/* Costs that are particular to Lisp, and the user's functions that cause them. */
#pragma once

#include "profile/profile.h"

enum { ADVICE_MIN_PERCENT = 5, ADVICE_MIN_SAMPLES = 5, MAX_CULPRITS = 3 };

/*
 * A sample is charged to the innermost function of the user's in its stack, and to the first rule
 * in the table that matches a frame below that function.
 */
struct advice_rule {
    const char *cost;   /* completes "12% goes to ..." */
    const char *remedy; /* one line */
    enum role under[2]; /* these count with what they call */
    enum role inside;   /* this counts only as the innermost frame */
    bool needs_culprit; /* it is no fault unless the user's code asked for it */
};

struct advice {
    const struct advice_rule *rule;
    struct amount amount;
    struct culprit {
        uint32_t function;
        struct amount amount;
    } culprits[MAX_CULPRITS]; /* the heaviest first */
    size_t culprit_count;
};

typedef VECTOR(struct advice) advice_vector;

/* Returns the rules that reach both minimums, the heaviest first. */
advice_vector advice_find(const struct profile *profile);
