#include "analysis/category.h"

uint8_t *category_of_stacks(const struct profile *profile)
{
    uint8_t *categories = allocate(profile->stacks.count, sizeof *categories);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        enum function_kind kind =
            profile->functions.items[profile_stack_function(profile, stack)].kind;
        bool is_collecting = parent != NO_INDEX && categories[parent] == FUNCTION_GC;
        categories[stack] = is_collecting ? FUNCTION_GC : kind;
    }
    return categories;
}

void category_totals(const struct profile *profile, struct amount totals[FUNCTION_KINDS])
{
    AUTO_FREE uint8_t *categories = category_of_stacks(profile);
    memset(totals, 0, FUNCTION_KINDS * sizeof *totals);
    vector_each (tally, &profile->tallies)
        amount_add(&totals[categories[tally->stack]], amount_of(tally));
}
