/*
 * Own time charges each sample to a frame. The samples of one frame, a call site, are judged
 * together, and get one rule at most. A collection counts for the rule of the site that set it off,
 * if that explains most of them. If not, they all count for the collector, so that its share is the
 * one that the summary gives elsewhere. A collector's own threads tell nothing of the cause. Nor
 * does the site, where the time goes into copying survivors.
 */
#include "analysis/advice.h"

#include "analysis/collector.h"
#include "analysis/measure.h"
#include "analysis/new_pages.h"

/* A call's overhead is in its stretch of code, and in those on each side that are within reach. */
enum { STRETCH_BYTES = 32, STRETCH_REACH = 2 };

struct path {
    struct descent descent;
    bool is_in_foreign; /* `inside` is that of a foreign function */
    bool has_lisp;      /* anywhere in the stack, unlike a collector's own threads */
};

static const struct frame *frame_at(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

static uint64_t roles_of_place(const struct frame *frame)
{
    return (frame->boxes_float ? BOXING_SET : 0) |
           (frame->is_interpreted ? ROLE_SET(INTERPRETER) : 0);
}

static struct path path_extended(struct path path, const struct frame *frame,
                                 const struct function *function)
{
    struct descent *descent = &path.descent;
    uint64_t role = 1ULL << function->role;
    /* The compiler formats and does arithmetic, and that is compile time. */
    if (descent->under & (ROLE_SET(COMPILER) | ROLE_SET(COLLECTOR)))
        return path;
    bool is_lisp = function->kind == FUNCTION_LISP;
    descent->under |= role | roles_of_place(frame);
    descent->under |= is_lisp && function->owner != OWNER_SYSTEM ? LIBRARY_SET : 0;
    descent->under |= function->kind == FUNCTION_FOREIGN ? FOREIGN_SET : 0;
    if (role & (ROLE_SET(COLLECTOR) | ROLE_SET(ALLOCATOR)) || function->kind == FUNCTION_KERNEL)
        return path;
    /* SBCL enters its runtime on behalf of Lisp code, but ECL's interpreter calls Lisp code in C.
     */
    if (is_lisp || path.is_in_foreign || !(role & (ROLE_SET(NONE) | ROLE_SET(SYSTEM)))) {
        descent->entry = descent->entry ?: role;
        descent->inside = role;
        path.is_in_foreign = !is_lisp;
    }
    return path;
}

static struct path *paths_of_stacks(const struct profile *profile, const struct own_time *own)
{
    struct path *paths = allocate(profile->stacks.count, sizeof *paths);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        const struct frame *frame = frame_at(profile, stack);
        const struct function *function = &profile->functions.items[frame->function];
        struct path above = parent == NO_INDEX ? (struct path){0} : paths[parent];
        if (own->charges[stack].stack == stack && function->owner != OWNER_SYSTEM)
            paths[stack].descent.under = roles_of_place(frame);
        else
            paths[stack] = path_extended(above, frame, function);
        if (function->role == ROLE_COLLECTOR || above.descent.under & ROLE_SET(COLLECTOR))
            paths[stack].descent.under |= ROLE_SET(COLLECTOR);
        if (function->owner == OWNER_SYSTEM && strcmp(function->front, FRONT_ALLOCATION) == 0)
            paths[stack].descent.under |= ROLE_SET(ALLOCATOR);
        if (function->kind == FUNCTION_KERNEL)
            paths[stack].descent.under |= KERNEL_SET;
        paths[stack].has_lisp = above.has_lisp || function->kind == FUNCTION_LISP;
    }
    return paths;
}

struct survey {
    const struct profile *profile;
    const struct own_time *own;
    struct path *paths;
    struct amount *amounts;    /* by stack */
    struct word_map stretches; /* of code -> the samples in it */
    struct advice_finding *findings;
};

/* Without offsets, as in folded stacks, a whole function is one stretch. */
static uint64_t stretch_of(const struct frame *frame, int distance)
{
    return hash_pair((uint64_t)frame->function << 32 | frame->code,
                     frame->offset / STRETCH_BYTES + STRETCH_REACH + distance);
}

static uint64_t overhead_of(const struct survey *survey, const struct frame *frame)
{
    uint64_t count = 0;
    for (int distance = -STRETCH_REACH; distance <= STRETCH_REACH; distance++) {
        const union word *found = word_map_find(&survey->stretches, stretch_of(frame, distance));
        count = amount_sum(count, found ? found->number : 0);
    }
    return count;
}

/* Libraries stand in only where the verdict is theirs too. */
static bool can_be_blamed(const struct own_time *own, const struct unit *unit)
{
    return !unit->is_unknown && unit->owner >= MAX(own->level, OWNER_LIBRARY);
}

static struct advice_finding finding_at(const struct survey *survey, uint32_t stack, uint8_t rule)
{
    struct charge charge = survey->own->charges[stack];
    const struct frame *frame = frame_at(survey->profile, charge.stack);
    const struct unit *unit = &survey->own->units.items[charge.unit];
    bool is_named = can_be_blamed(survey->own, unit) || advice_rule(rule)->blames_anyone;
    if (advice_rule(rule)->blames_nobody)
        return (struct advice_finding){rule, NO_INDEX};
    uint32_t line = frame->line ?: survey->profile->functions.items[frame->function].line;
    return (struct advice_finding){rule, is_named ? charge.unit : NO_INDEX, frame->function,
                                   unit->owner == OWNER_SYSTEM ? 0 : line};
}

static void judge_site(struct survey *survey, const struct call_site *site)
{
    uint8_t rule = advice_rule_of_site(site, measure_event(survey->profile)->unit);
    for (size_t i = 0; rule != NO_RULE && i < site->stack_count; i++) {
        struct advice_finding finding = finding_at(survey, site->stacks[i].stack, rule);
        if (finding.unit != NO_INDEX &&
            advice_rule_fits(advice_rule(rule), site->stacks[i].descent))
            survey->findings[site->stacks[i].stack] = finding;
    }
}

static int compare_sites(const void *first, const void *second)
{
    const struct site_stack *a = first, *b = second;
    return COMPARE(a->frame, b->frame);
}

static void judge_sites(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    AUTO_VECTOR VECTOR(struct site_stack) stacks = {0};
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint64_t count = survey->amounts[stack].count;
        uint32_t charged = survey->own->charges[stack].stack;
        if (!count)
            continue;
        vector_push(&stacks, (struct site_stack){profile->stacks.items[charged].frame, stack,
                                                 survey->paths[stack].descent, count});
        if (charged == stack) {
            union word *sum =
                word_map_put(&survey->stretches, stretch_of(frame_at(profile, stack), 0));
            sum->number = amount_sum(sum->number, count);
        }
    }
    vector_sort(&stacks, compare_sites);
    for (size_t start = 0, end = 0; start < stacks.count; start = end) {
        uint32_t frame = stacks.items[start].frame;
        while (end < stacks.count && stacks.items[end].frame == frame)
            end++;
        judge_site(survey, &(struct call_site){&stacks.items[start], end - start,
                                               overhead_of(survey, &profile->frames.items[frame])});
    }
}

static void judge_collections(struct survey *survey, enum collector_cost cost)
{
    size_t count = survey->profile->stacks.count;
    struct amount all = {0}, explained = {0};
    for (uint32_t stack = 0; stack < count; stack++) {
        const struct path *path = &survey->paths[stack];
        if (!(path->descent.under & ROLE_SET(COLLECTOR)) || !path->has_lisp)
            continue;
        amount_add(&all, survey->amounts[stack]);
        if (survey->findings[stack].rule != NO_RULE)
            amount_add(&explained, survey->amounts[stack]);
    }
    if (cost == COLLECTOR_RUNS_OFTEN && amount_percent(explained, all) >= 50)
        return;
    uint8_t rule = cost == COLLECTOR_COPIES     ? RULE_COPYING
                   : cost == COLLECTOR_RECOPIES ? RULE_RECOPYING
                                                : RULE_COLLECTOR;
    for (uint32_t stack = 0; stack < count; stack++)
        if (survey->paths[stack].descent.under & ROLE_SET(COLLECTOR))
            survey->findings[stack] = finding_at(survey, stack, rule);
}

/* Getting memory counts by itself only where no other rule has taken it. */
static void judge_allocation(struct survey *survey)
{
    AUTO_FREE bool *is_in_new_page = new_pages_of_stacks(survey->profile);
    for (uint32_t stack = 0; stack < survey->profile->stacks.count; stack++) {
        uint64_t under = survey->paths[stack].descent.under;
        uint64_t others = ROLE_SET(COLLECTOR) | ROLE_SET(COMPILER) | ROLE_SET(LOADER) | LIBRARY_SET;
        if (survey->findings[stack].rule == NO_RULE && !(under & others) &&
            (is_in_new_page[stack] || under & ROLE_SET(ALLOCATOR)))
            survey->findings[stack] = finding_at(survey, stack, RULE_ALLOCATION);
    }
}

struct advice_finding *advice_of_stacks(const struct profile *profile, const struct own_time *own)
{
    struct advice_finding *findings = allocate(profile->stacks.count, sizeof *findings);
    for (size_t stack = 0; stack < profile->stacks.count; stack++)
        findings[stack] = (struct advice_finding){NO_RULE, NO_INDEX};
    /* Such a profile holds only the functions that were asked for. */
    if (profile->counts_calls)
        return findings;
    AUTO_FREE struct path *paths = paths_of_stacks(profile, own);
    AUTO_FREE struct amount *amounts = own_time_amounts(own, profile);
    struct survey survey = {profile, own, paths, amounts, .findings = findings};
    judge_sites(&survey);
    enum collector_cost cost = collector_totals(profile).cost;
    judge_collections(&survey, cost);
    /* While the heap grows, its new pages are due to what survives too. */
    if (cost != COLLECTOR_COPIES && measure_event(profile)->unit != UNIT_BYTES)
        judge_allocation(&survey);
    word_map_deinit(&survey.stretches);
    return findings;
}

struct sum {
    struct advice_finding finding;
    struct amount amount;
};

typedef VECTOR(struct sum) sum_vector;

static int compare_sums(const void *first, const void *second)
{
    const struct advice_finding *a = first, *b = second;
    return COMPARE(a->rule, b->rule)           ?:
           COMPARE(a->unit, b->unit)           ?:
           COMPARE(a->function, b->function)   ?: COMPARE(a->line, b->line);
}

/* Returns the amount of each distinct finding, in their order. */
static sum_vector sum_findings(const struct profile *profile, const struct own_time *own)
{
    AUTO_FREE struct advice_finding *findings = advice_of_stacks(profile, own);
    CLEANUP(word_map_deinit) struct word_map known = {0}; /* finding -> sum + 1 */
    sum_vector sums = {0};
    vector_reserve(&sums, 1);
    vector_each (tally, &profile->tallies) {
        struct advice_finding finding = findings[tally->stack];
        if (finding.rule == NO_RULE || own_time_is_idle(own, profile, tally))
            continue;
        union word *found =
            word_map_put(&known, hash_pair((uint64_t)finding.rule << 32 | finding.unit,
                                           (uint64_t)finding.function << 32 | finding.line));
        if (!found->number) {
            vector_push(&sums, (struct sum){finding});
            found->number = sums.count;
        }
        amount_add(&sums.items[found->number - 1].amount, amount_of(tally));
    }
    vector_sort(&sums, compare_sums);
    return sums;
}

/* Fills in the amount and the place of the rule's ADVICE. Returns the amount of its unit. */
static struct amount find_culprit(const sum_vector *sums, struct advice *advice)
{
    struct amount heaviest = {0}, of_unit = {0};
    const struct sum *hottest = NULL;
    vector_each (sum, sums) {
        if (advice_rule(sum->finding.rule) != advice->rule)
            continue;
        amount_add(&advice->amount, sum->amount);
        if (!hottest || hottest->finding.unit != sum->finding.unit) {
            hottest = sum;
            of_unit = (struct amount){0};
        }
        amount_add(&of_unit, sum->amount);
        if (amount_compare(sum->amount, hottest->amount) < 0)
            hottest = sum;
        if (sum->finding.unit != NO_INDEX && amount_compare(of_unit, heaviest) < 0) {
            heaviest = of_unit;
            advice->unit = hottest->finding.unit;
            advice->function = hottest->finding.function;
            advice->line = hottest->finding.line;
        }
    }
    return heaviest;
}

static int compare_advice(const void *first, const void *second)
{
    const struct advice *a = first, *b = second;
    return amount_compare(a->amount, b->amount) ?: COMPARE(a->rule, b->rule);
}

advice_vector advice_find(const struct profile *profile, const struct own_time *own)
{
    AUTO_VECTOR sum_vector sums = sum_findings(profile, own);
    advice_vector found = {0};
    for (uint8_t rule = 0; advice_rule(rule); rule++) {
        struct advice advice = {advice_rule(rule), .unit = NO_INDEX};
        struct amount culprit = find_culprit(&sums, &advice);
        advice.is_shared = !advice.rule->blames_nobody &&
                           amount_percent(culprit, advice.amount) < ADVICE_SOLE_PERCENT;
        if (advice.amount.count >= ADVICE_MIN_SAMPLES &&
            amount_percent(advice.amount, own->total) >= advice.rule->min_percent &&
            (advice.rule->blames_nobody ||
             amount_percent(culprit, own->total) >= ADVICE_MIN_CULPRIT_PERCENT))
            vector_push(&found, advice);
    }
    vector_sort(&found, compare_advice);
    found.count = MIN(found.count, MAX_ADVICE);
    return found;
}
