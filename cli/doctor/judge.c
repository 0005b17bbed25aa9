/*
 * A wrong stack may lack the very frames that would tell which check it is from. So each check has
 * a thread of its own, and all samples of the thread that shows most of its functions are judged.
 */
#include "cli/doctor/judge.h"

#include "util/text.h"

#include <string.h>

#define PACKAGE "SELF-TEST::"

enum {
    FEWEST_SAMPLES = 50, /* of about 250 */
    FEWEST_DEEPER = 10,
    LEAST_PERCENT = 95,
};

const struct check checks[] = {
    {"names of new code", "NEW-CODE", "cpu"},
    {"names after a collection", "MOVED-CODE", "cpu"},
    {"whole stacks", "DEEP", "cpu", .is_recursive = true},
    {"stacks under a call for multiple values", "MANY-VALUES", "cpu"},
    {"stacks in C", "IN-C", "cpu", .leaves_lisp = true},
    {"stacks in a subprimitive", "ROUTINE", "cpu"},
    {"stacks in a prologue of 6 arguments", "PROLOGUE", "cpu"},
    {"stacks in allocation and the collector", "CONSING", "cpu", .leaves_lisp = true},
    {"stacks asleep", "ASLEEP", "wall"},
    {0},
};

/* A right stack has the first three or four of these, one after the other. */
enum level { RUNNER, CALLER, CHECKED, CALLEE, OTHER_CHECK, NOT_OURS };

static const struct function *function_of(const struct profile *profile, uint32_t stack)
{
    return &profile->functions.items[profile_stack_function(profile, stack)];
}

static enum level level_of(const char *name, const struct check *check)
{
    static const char *const endings[] = {[CALLER] = "-CALLER", "", "-CALLEE"};
    if (!text_starts_with(name, PACKAGE))
        return NOT_OURS;
    name += strlen(PACKAGE);
    if (strcmp(name, "RUN-CHECK") == 0)
        return RUNNER;
    for (enum level level = CALLER; level <= CALLEE; level++)
        if (text_starts_with(name, check->function) &&
            strcmp(name + strlen(check->function), endings[level]) == 0)
            return level;
    return OTHER_CHECK;
}

static bool shows_check(const struct profile *profile, uint32_t stack, const struct check *check)
{
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].parent) {
        enum level level = level_of(function_of(profile, stack)->name, check);
        if (level >= CALLER && level <= CALLEE)
            return true;
    }
    return false;
}

/* Returns NO_INDEX if no sample shows it. */
static uint32_t thread_of(const struct profile *profile, const struct check *check)
{
    AUTO_FREE uint64_t *counts = allocate(profile->threads.count + 1, sizeof *counts);
    uint32_t best = NO_INDEX;
    vector_each (tally, &profile->tallies) {
        if (!shows_check(profile, tally->stack, check))
            continue;
        counts[tally->thread] += tally->count;
        if (best == NO_INDEX || counts[tally->thread] > counts[best])
            best = tally->thread;
    }
    return best;
}

/* LAST is the nearest of our frames below. RUN-CHECK's FUNCALL may go through the runtime. */
static bool may_call(enum level level, enum level last, const struct check *check)
{
    if (level == NOT_OURS)
        return last != CHECKED && last != CALLEE;
    if (last == NOT_OURS)
        return level == CHECKED || level == CALLEE;
    return level + 1 == last || (check->is_recursive && level == CHECKED && last == CHECKED);
}

enum verdict { WRONG, WHOLE, GAP, EARLY_GAP /* before any of our frames */ };

/* Goes from the innermost frame to the root. */
static enum verdict judge_stack(const struct profile *profile, uint32_t stack,
                                const struct check *check)
{
    enum level last = NOT_OURS;
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].parent) {
        const struct function *function = function_of(profile, stack);
        enum level level = level_of(function->name, check);
        if (strcmp(function->name, NAME_TRUNCATED) == 0)
            return last == NOT_OURS ? EARLY_GAP : GAP;
        if (!may_call(level, last, check) || function->kind == FUNCTION_UNKNOWN)
            return WRONG;
        if (level != NOT_OURS)
            last = level;
    }
    return last == RUNNER ? WHOLE : WRONG;
}

/* Under -e wall, a stall of the machine leaves time that has no stack, right or wrong. */
static bool is_unplaced(const struct profile *profile, uint32_t stack, const struct check *check)
{
    return strcmp(check->event, "wall") == 0 && profile->stacks.items[stack].parent == NO_INDEX &&
           strcmp(function_of(profile, stack)->name, NAME_UNKNOWN) == 0;
}

struct judgement judge_check(const struct profile *profile, const struct check *check,
                             const struct second_stack_layout *second_stack)
{
    struct judgement judgement = {.wrong_stack = NO_INDEX};
    AUTO_FREE uint64_t *wrong = allocate(profile->stacks.count + 1, sizeof *wrong);
    uint32_t thread = thread_of(profile, check);
    vector_each (tally, &profile->tallies) {
        /* With no names at all, any stack shows what went wrong. */
        if (thread != NO_INDEX &&
            (tally->thread != thread || is_unplaced(profile, tally->stack, check)))
            continue;
        const struct function *innermost = function_of(profile, tally->stack);
        enum verdict verdict = judge_stack(profile, tally->stack, check);
        bool is_gap = second_stack && second_stack->grows_up
                          ? verdict == GAP || verdict == EARLY_GAP
                          : second_stack && verdict == GAP && check->leaves_lisp &&
                                innermost->kind != FUNCTION_LISP;
        judgement.all += thread == NO_INDEX ? 0 : tally->count;
        if (verdict == WHOLE || is_gap) {
            judgement.right += tally->count;
            judgement.gaps += is_gap ? tally->count : 0;
            judgement.deeper += level_of(innermost->name, check) != CHECKED ? tally->count : 0;
            continue;
        }
        wrong[tally->stack] += tally->count;
        if (judgement.wrong_stack == NO_INDEX || wrong[tally->stack] > wrong[judgement.wrong_stack])
            judgement.wrong_stack = tally->stack;
    }
    return judgement;
}

bool judgement_passes(const struct judgement *judgement)
{
    return judgement->all >= FEWEST_SAMPLES && judgement->deeper >= FEWEST_DEEPER &&
           100 * judgement->right >= LEAST_PERCENT * judgement->all;
}

void judge_append_stack(struct buffer *out, const struct profile *profile, uint32_t stack)
{
    AUTO_VECTOR VECTOR(const char *) names = {0};
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].parent)
        if (!names.count || *vector_last(&names) != function_of(profile, stack)->name)
            vector_push(&names, function_of(profile, stack)->name);
    for (size_t i = names.count; i-- > 0;)
        buffer_printf(out, "%s%s", names.items[i], i ? ";" : "");
}
