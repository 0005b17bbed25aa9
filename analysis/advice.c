#include "analysis/advice.h"

#include "analysis/lisp_name.h"
#include "profile/amount.h"

#include <fnmatch.h>

enum { NO_RULE = UINT8_MAX, MIN_CULPRIT_PERCENT = 10 /* of its rule's amount */ };

/* The first rules that a function matches. */
struct role {
    uint8_t under, inside;
    bool is_users;
};

struct charge {
    uint32_t culprit;
    uint8_t rule;
};

/* Whether a symbol is exported differs between versions. */
static char *with_single_colons(const char *name)
{
    char *copy = copy_string(name), *to = copy;
    for (; *name; name++)
        if (name[0] != ':' || name[1] != ':')
            *to++ = *name;
    *to = '\0';
    return copy;
}

static bool matches_any(const char *const *patterns, const char *name)
{
    /* The first character settles most cases, far faster than fnmatch does. */
    for (; *patterns; patterns++)
        if ((**patterns == *name || strchr("*?[\\", **patterns)) &&
            fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static struct role role_of(const struct function *function)
{
    AUTO_FREE char *name = with_single_colons(function->name);
    struct role role = {NO_RULE, NO_RULE};
    for (uint8_t i = 0; advice_rules[i].cost && role.under == NO_RULE; i++) {
        const struct advice_rule *rule = &advice_rules[i];
        if (matches_any(rule->under, name) ||
            (rule->is_collection && function->kind == FUNCTION_GC))
            role.under = i;
        else if (role.inside == NO_RULE && matches_any(rule->inside, name))
            role.inside = i;
    }
    role.is_users = role.under == NO_RULE && role.inside == NO_RULE &&
                    function->kind == FUNCTION_LISP && !lisp_name_is_system(function->name);
    return role;
}

static uint8_t interpretation_rule(void)
{
    for (uint8_t i = 0; advice_rules[i].cost; i++)
        if (advice_rules[i].is_interpretation)
            return i;
    return NO_RULE;
}

static struct charge *charges_of_stacks(const struct profile *profile, const struct role *roles)
{
    uint8_t interpretation = interpretation_rule();
    struct charge *charges = allocate(profile->stacks.count, sizeof *charges);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        uint32_t function = profile_stack_function(profile, stack);
        struct charge above =
            parent == NO_INDEX ? (struct charge){NO_INDEX, NO_RULE} : charges[parent];
        charges[stack] =
            roles[function].is_users
                ? (struct charge){function, NO_RULE}
                : (struct charge){above.culprit, MIN(above.rule, roles[function].under)};
        if (profile->frames.items[profile->stacks.items[stack].frame].is_interpreted)
            charges[stack].rule = MIN(charges[stack].rule, interpretation);
    }
    return charges;
}

struct entry {
    uint8_t rule;
    const char *name;
    struct culprit culprit;
};

typedef VECTOR(struct entry) entry_vector;

/* Returns the amount for each pair of a rule and a culprit, which may be NO_INDEX. */
static entry_vector sum_charges(const struct profile *profile)
{
    AUTO_FREE struct role *roles = allocate(profile->functions.count, sizeof *roles);
    for (size_t i = 0; i < profile->functions.count; i++)
        roles[i] = role_of(&profile->functions.items[i]);
    AUTO_FREE struct charge *charges = charges_of_stacks(profile, roles);

    entry_vector entries = {0};
    vector_reserve(&entries, 1);
    CLEANUP(word_map_deinit) struct word_map known = {0}; /* (rule, culprit) -> entry + 1 */
    vector_each (tally, &profile->tallies) {
        struct charge charge = charges[tally->stack];
        uint8_t rule =
            MIN(charge.rule, roles[profile_stack_function(profile, tally->stack)].inside);
        bool has_culprit = charge.culprit != NO_INDEX;
        if (rule == NO_RULE || (advice_rules[rule].needs_culprit && !has_culprit))
            continue;
        union word *found = word_map_put(&known, (uint64_t)rule << 32 | charge.culprit);
        if (!found->number) {
            const char *name = has_culprit ? profile->functions.items[charge.culprit].name : "";
            vector_push(&entries, (struct entry){rule, name, {charge.culprit}});
            found->number = entries.count;
        }
        amount_add(&entries.items[found->number - 1].culprit.amount, amount_of(tally));
    }
    return entries;
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    int order = amount_compare(a->culprit.amount, b->culprit.amount);
    return order ? order : strcmp(a->name, b->name);
}

static struct advice advice_for(uint8_t rule, const entry_vector *entries)
{
    struct advice advice = {&advice_rules[rule]};
    vector_each (entry, entries)
        if (entry->rule == rule)
            amount_add(&advice.amount, entry->culprit.amount);
    vector_each (entry, entries) {
        if (entry->rule != rule || entry->culprit.function == NO_INDEX)
            continue;
        bool is_minor = amount_percent(entry->culprit.amount, advice.amount) < MIN_CULPRIT_PERCENT;
        if (advice.culprit_count == MAX_CULPRITS || (advice.culprit_count && is_minor))
            break;
        advice.culprits[advice.culprit_count++] = entry->culprit;
    }
    return advice;
}

static int compare_advice(const void *first, const void *second)
{
    const struct advice *a = first, *b = second;
    int order = amount_compare(a->amount, b->amount);
    return order ? order : COMPARE(a->rule, b->rule);
}

advice_vector advice_find(const struct profile *profile)
{
    AUTO_VECTOR entry_vector entries = sum_charges(profile);
    vector_sort(&entries, compare_entries);
    struct amount total = profile_total(profile);
    advice_vector found = {0};
    for (uint8_t rule = 0; advice_rules[rule].cost; rule++) {
        struct advice advice = advice_for(rule, &entries);
        if (advice.amount.count >= ADVICE_MIN_SAMPLES &&
            amount_percent(advice.amount, total) >= ADVICE_MIN_PERCENT)
            vector_push(&found, advice);
    }
    vector_sort(&found, compare_advice);
    return found;
}
