#include "analysis/advice.h"

enum { NO_RULE = UINT8_MAX, MIN_CULPRIT_PERCENT = 10 /* of its rule's amount */ };

/* In order of precedence: the compiler formats and does arithmetic, and that is compile time. */
static const struct advice_rule rules[] = {
    {"garbage collection",
     "Allocate less (\"-e alloc\" shows where), or let more build up between collections.",
     .under = {ROLE_COLLECTOR, ROLE_ALLOCATOR}},
    {"the compiler at run time",
     "Use closures in place of EVAL and COMPILE, or compile once and keep the result.",
     .under = {ROLE_COMPILER}, .needs_culprit = true},
    {"FORMAT and the printer",
     "Bind *PRINT-PRETTY* to NIL, use WRITE-STRING or FORMATTER, or print less.",
     .under = {ROLE_PRINTER}},
    {"hash-table growth", "Give MAKE-HASH-TABLE the final :SIZE, or reuse the table with CLRHASH.",
     .under = {ROLE_HASH_GROWTH}},
    {"bignum multiplication",
     "If the numbers may wrap, keep them to a word with LDB or MOD; else multiply factors of like "
     "size.",
     .under = {ROLE_BIGNUM_MULTIPLICATION}},
    {"bignum arithmetic",
     "If the numbers fit a word, declare that; if they may wrap, cut them with LDB or LOGAND.",
     .under = {ROLE_BIGNUM}},
    {"generic-function dispatch",
     "Move the call out of the inner loop, or use a plain function with TYPECASE there.",
     .under = {ROLE_METHOD_LOOKUP}, .inside = ROLE_DISPATCH},
    {"hairy array access",
     "Declare the array's type, such as (SIMPLE-ARRAY DOUBLE-FLOAT (*)), and avoid adjustable and "
     "displaced arrays.",
     .under = {ROLE_ARRAY_ACCESS}},
    {"generic arithmetic",
     "Declare the types of the numbers; (OPTIMIZE SPEED) makes the compiler say where.",
     .under = {ROLE_ARITHMETIC}},
    {"the interpreter",
     "Compile the code with COMPILE or COMPILE-FILE, and keep EVAL out of loops.",
     .under = {ROLE_INTERPRETER}, .inside = ROLE_INTERPRETER_LOOP},
};

struct charge {
    uint32_t culprit;
    uint8_t rule;
};

/* The rule for a frame of ROLE, which IS_INNERMOST or calls another. */
static uint8_t rule_for(enum role role, bool is_innermost)
{
    for (size_t i = 0; role && i < COUNT_OF(rules); i++)
        if (role == rules[i].under[0] || role == rules[i].under[1] ||
            (is_innermost && role == rules[i].inside))
            return i;
    return NO_RULE;
}

static struct charge *charges_of_stacks(const struct profile *profile)
{
    struct charge *charges = allocate(profile->stacks.count, sizeof *charges);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        uint32_t function = profile_stack_function(profile, stack);
        struct charge above =
            parent == NO_INDEX ? (struct charge){NO_INDEX, NO_RULE} : charges[parent];
        const struct function *called = &profile->functions.items[function];
        charges[stack] =
            function_is_users(called)
                ? (struct charge){function, NO_RULE}
                : (struct charge){above.culprit, MIN(above.rule, rule_for(called->role, false))};
        if (profile->frames.items[profile->stacks.items[stack].frame].is_interpreted)
            charges[stack].rule = MIN(charges[stack].rule, rule_for(ROLE_INTERPRETER, false));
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
    AUTO_FREE struct charge *charges = charges_of_stacks(profile);
    entry_vector entries = {0};
    vector_reserve(&entries, 1);
    CLEANUP(word_map_deinit) struct word_map known = {0}; /* (rule, culprit) -> entry + 1 */
    vector_each (tally, &profile->tallies) {
        struct charge charge = charges[tally->stack];
        enum role role =
            profile->functions.items[profile_stack_function(profile, tally->stack)].role;
        uint8_t rule = MIN(charge.rule, rule_for(role, true));
        bool has_culprit = charge.culprit != NO_INDEX;
        if (rule == NO_RULE || (rules[rule].needs_culprit && !has_culprit))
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
    struct advice advice = {&rules[rule]};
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
    for (size_t rule = 0; rule < COUNT_OF(rules); rule++) {
        struct advice advice = advice_for(rule, &entries);
        if (advice.amount.count >= ADVICE_MIN_SAMPLES &&
            amount_percent(advice.amount, total) >= ADVICE_MIN_PERCENT)
            vector_push(&found, advice);
    }
    vector_sort(&found, compare_advice);
    return found;
}
