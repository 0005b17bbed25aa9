/* Costs that are particular to Lisp, and the user's functions that cause them. */
#pragma once

#include "profile/profile.h"

enum { ADVICE_MIN_PERCENT = 5, ADVICE_MIN_SAMPLES = 5, MAX_CULPRITS = 3, MAX_RULE_PATTERNS = 32 };

/*
 * A sample is charged to the innermost function of the user's in its stack, and to the first rule
 * in the table that matches a frame below that function.
 */
struct advice_rule {
    const char *cost;   /* completes "12% goes to ..." */
    const char *remedy; /* one line */
    /* Shell patterns for function names, with one colon after a package. Each list ends in NULL. */
    const char *under[MAX_RULE_PATTERNS];  /* these count with what they call */
    const char *inside[MAX_RULE_PATTERNS]; /* these count only as the innermost frame */
    bool is_collection;                    /* it matches the functions of kind FUNCTION_GC */
    bool is_interpretation;                /* interpreted frames count, with what they call */
    bool needs_culprit;                    /* it is no fault unless the user's code asked for it */
};

/* Ends with a rule whose `cost` is NULL. */
extern const struct advice_rule advice_rules[];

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
