#include "report/read/inclusive.h"

#include "analysis/measure.h"
#include "util/text.h"

enum { FEWEST_LINES = 3, FEWEST_SAMPLES = 10, MANY_CALLERS = 5 };

/* The part of its count that an outermost caller, which does little itself, passes on at least. */
#define USUALLY_PASSED_ON 0.75
/* The part by which callees may pass their caller, where each count was rounded for printing. */
#define ROUNDING 0.01

struct counts {
    uint64_t own, callees;
};

/* For each stack, its own count and the sum of its direct callees' counts. */
static struct counts *counts_of_stacks(const struct profile *profile)
{
    struct counts *counts = allocate(profile->stacks.count, sizeof *counts);
    vector_each (tally, &profile->tallies)
        counts[tally->stack].own = tally->count;
    for (size_t stack = profile->stacks.count; stack--;) {
        uint32_t parent = profile->stacks.items[stack].parent;
        if (parent != NO_INDEX)
            counts[parent].callees += counts[stack].own ?: counts[stack].callees;
    }
    return counts;
}

/*
 * In inclusive counts every caller has a line, with at least the sum of its callees. A few self
 * counts may do that by chance, but not those of many callers, nor with so little to spare.
 */
bool inclusive_is_likely(const struct profile *profile)
{
    AUTO_FREE struct counts *counts = counts_of_stacks(profile);
    AUTO_FREE bool *is_caller = allocate(profile->functions.count, sizeof *is_caller);
    struct counts outermost = {0};
    size_t callers = 0;
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        if (counts[stack].own < counts[stack].callees)
            return false;
        if (!counts[stack].callees)
            continue;
        uint32_t function = profile_stack_function(profile, stack);
        callers += !is_caller[function];
        is_caller[function] = true;
        if (profile->stacks.items[stack].parent == NO_INDEX) {
            outermost.own += counts[stack].own;
            outermost.callees += counts[stack].callees;
        }
    }
    return profile->tallies.count >= FEWEST_LINES && outermost.own >= FEWEST_SAMPLES &&
           (callers >= MANY_CALLERS ||
            (double)outermost.callees >= USUALLY_PASSED_ON * (double)outermost.own);
}

struct error *inclusive_to_self(struct profile *profile)
{
    AUTO_FREE struct counts *counts = counts_of_stacks(profile);
    double slack = event_scale(profile) > 1 ? ROUNDING : 0;
    vector_each (tally, &profile->tallies) {
        struct counts of = counts[tally->stack];
        if (of.callees > of.own && (double)(of.callees - of.own) > slack * (double)of.own)
            return error_create(
                ERROR_MALFORMED,
                "the counts are not inclusive: %s has %s, and its callees have %s; leave out "
                "--inclusive",
                profile->functions.items[profile_stack_function(profile, tally->stack)].name,
                text_grouped(of.own).text, text_grouped(of.callees).text);
        tally->count = tally->weight = of.own - MIN(of.own, of.callees);
    }
    return NULL;
}
