#include "analysis/startup.h"

static bool may_start(const struct function *function)
{
    return function->owner == OWNER_SYSTEM &&
           (function->kind == FUNCTION_LISP || function->kind == FUNCTION_FOREIGN) &&
           (!*function->front || function->conduct == CONDUCT_EVALUATES);
}

/* Returns, for each stack, whether it has samples that are not inside a sampled form. */
static bool *stacks_with_other_samples(const struct profile *profile)
{
    bool *has_others = allocate(profile->stacks.count, sizeof *has_others);
    profile_each_tally(tally, profile) has_others[tally->stack] = true;
    for (size_t stack = profile->stacks.count; stack-- > 0;) {
        uint32_t parent = profile->stacks.items[stack].parent;
        has_others[stack] &= profile_function_at(profile, stack)->conduct != CONDUCT_SAMPLES;
        if (parent != NO_INDEX)
            has_others[parent] |= has_others[stack];
    }
    return has_others;
}

bool *startup_of_stacks(const struct profile *profile)
{
    const struct stack *stacks = profile->stacks.items;
    bool *is_startup = allocate(profile->stacks.count, sizeof *is_startup);
    for (size_t stack = profile->stacks.count; stack-- > 0;) {
        const struct function *function = profile_function_at(profile, stack);
        is_startup[stack] |=
            function->conduct == CONDUCT_EVALUATES || function->conduct == CONDUCT_SAMPLES;
        bool is_goal = function->kind == FUNCTION_LISP &&
                       (function->owner != OWNER_SYSTEM || function->conduct == CONDUCT_BUILDS);
        if (stacks[stack].parent != NO_INDEX && (is_startup[stack] || is_goal))
            is_startup[stacks[stack].parent] = true;
    }
    AUTO_FREE bool *has_others = stacks_with_other_samples(profile);
    for (size_t stack = 0; stack < profile->stacks.count; stack++)
        is_startup[stack] &=
            (may_start(profile_function_at(profile, stack)) || !has_others[stack]) &&
            (stacks[stack].parent == NO_INDEX || is_startup[stacks[stack].parent]);
    return is_startup;
}
