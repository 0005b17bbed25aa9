#include "analysis/interpreted.h"

/* Returns, for each stack, the interpreted function that its samples count for, or NO_INDEX. */
static uint32_t *owners_of_stacks(const struct profile *profile)
{
    uint32_t *owners = allocate(profile->stacks.count, sizeof *owners);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct stack stack = profile->stacks.items[i];
        const struct frame *frame = &profile->frames.items[stack.frame];
        const struct function *function = &profile->functions.items[frame->function];
        owners[i] = stack.parent == NO_INDEX ? NO_INDEX : owners[stack.parent];
        if (frame->is_interpreted)
            owners[i] = frame->function;
        else if (function_is_users(function))
            owners[i] = NO_INDEX;
    }
    return owners;
}

uint32_t interpreted_hottest(const struct profile *profile, struct amount *amount)
{
    if (!profile_is_interpreted(profile))
        return NO_INDEX;
    AUTO_FREE uint32_t *owners = owners_of_stacks(profile);
    AUTO_FREE struct amount *amounts = allocate(profile->functions.count, sizeof *amounts);
    bool has_owners = false;
    vector_each (tally, &profile->tallies) {
        uint32_t owner = owners[tally->stack];
        has_owners |= owner != NO_INDEX;
        if (owner == NO_INDEX)
            owner = profile_stack_function(profile, tally->stack);
        amount_add(&amounts[owner], amount_of(tally));
    }
    if (!has_owners)
        return NO_INDEX;

    uint32_t hottest = NO_INDEX;
    *amount = (struct amount){0};
    for (uint32_t function = 0; function < profile->functions.count; function++) {
        if (amount_compare(amounts[function], *amount) < 0) {
            hottest = function;
            *amount = amounts[function];
        }
    }
    return hottest;
}
