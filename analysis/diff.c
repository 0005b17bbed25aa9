/*
 * One pair of runs is judged by sampling's noise and the drift; several pairs are judged by their
 * spread. Only units of own time are flagged.
 */
#include "analysis/diff.h"

#include "analysis/diff_match.h"
#include "analysis/drift.h"
#include "analysis/measure.h"
#include "analysis/spread.h"
#include "profile/census_words.h"
#include "profile/label.h"
#include "util/text.h"

#include <math.h>

/* A part helps to measure the drift if it has this much in both profiles. */
enum { MIN_GAUGE_SAMPLES = 30, MIN_GAUGE_PERCENT = 2 };
enum { NEARLY_ALL_PERCENT = 80, BACKGROUND_FLOORS = 3 };
/* A callee explains its caller's change if its own, in percent, is at least this part of it. */
#define EXPLAINING_PART 0.75
/* A function ran alone if steady ones had less than this part of the moments in which it ran. */
#define MIN_COMPANY 0.1

bool diff_is_of_time(const struct diff *diff)
{
    return strcmp(event_noun(diff->inputs[BEFORE]), "time") == 0;
}

/* Of a weight whose count of samples is a Poisson variable. Calls and objects are not sampled. */
static double variance_of(const struct diff *diff, struct amount amount)
{
    if (diff->inputs[BEFORE]->counts_calls || measure_is_census(diff->inputs[BEFORE]) ||
        !amount.count)
        return 0;
    return (double)amount.weight * (double)amount.weight / (double)amount.count;
}

double diff_sampling_error(const struct diff *diff, const struct change *change)
{
    return sqrt(variance_of(diff, change->amounts[BEFORE]) +
                variance_of(diff, change->amounts[AFTER]) / (diff->drift * diff->drift));
}

static bool is_gauge(const struct diff *diff, const struct diff_part *part)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct amount amount = part->amounts[side];
        if ((amount.count < MIN_GAUGE_SAMPLES && !diff->inputs[side]->counts_calls) ||
            !amount.weight || amount_percent(amount, diff->whole.amounts[side]) < MIN_GAUGE_PERCENT)
            return false;
    }
    return true;
}

/* Neither weight is 0. */
static struct gauge gauge_of(const struct diff *diff, const struct amount amounts[SIDE_COUNT])
{
    double before = (double)amounts[BEFORE].weight, after = (double)amounts[AFTER].weight;
    return (struct gauge){after / before, variance_of(diff, amounts[BEFORE]) / (before * before) +
                                              variance_of(diff, amounts[AFTER]) / (after * after)};
}

static void gauge_machine(struct diff *diff)
{
    AUTO_VECTOR gauge_vector gauges = {0};
    vector_each (part, &diff->parts)
        if (is_gauge(diff, part))
            vector_push(&gauges, gauge_of(diff, part->amounts));
    struct drift drift = drift_of(&gauges, diff->limits.drift);
    diff->drift = drift.factor;
    diff->scatter = drift.scatter;
}

static double growth_of(const struct diff *diff, const struct amount amounts[SIDE_COUNT])
{
    return (double)amounts[AFTER].weight / diff->drift - (double)amounts[BEFORE].weight;
}

static double percent_of(double growth, struct amount before)
{
    if (!before.weight)
        return growth > 0 ? INFINITY : 0;
    return 100 * growth / (double)before.weight;
}

double change_measured_growth(const struct change *change)
{
    return (double)change->amounts[AFTER].weight - (double)change->amounts[BEFORE].weight;
}

double change_measured_percent(const struct change *change)
{
    return percent_of(change_measured_growth(change), change->amounts[BEFORE]);
}

double diff_floor(const struct diff *diff)
{
    return diff->limits.floor / 100 * (double)diff->whole.amounts[BEFORE].weight;
}

/* Of a change that is not noise. */
static enum verdict verdict_of(const struct diff *diff, const struct change *change)
{
    if (fabs(change->percent) < diff->limits.threshold || fabs(change->growth) < diff_floor(diff))
        return VERDICT_SMALL;
    return change->growth > 0 ? VERDICT_MORE : VERDICT_LESS;
}

static void judge_by_drift(const struct diff *diff, struct change *change)
{
    struct amount before = change->amounts[BEFORE];
    change->growth = growth_of(diff, change->amounts);
    double error = diff_sampling_error(diff, change);
    double margin = DIFF_STANDARD_ERRORS * hypot(error, diff->scatter * (double)before.weight);
    change->percent = percent_of(change->growth, before);
    change->low = fmax(percent_of(change->growth - margin, before), -100);
    change->high = percent_of(change->growth + margin, before);
    /* What stood still while the others moved has not changed. */
    double measured = change_measured_growth(change) * copysign(1, change->growth);
    if (fabs(change->growth) > margin && measured > error)
        change->verdict = verdict_of(diff, change);
}

/*
 * The spread holds the noise of sampling too, but a few small counts may agree by chance, and
 * among many functions some will. The whole is one count, and that of a clock.
 */
static void judge_by_spread(const struct diff *diff, struct change *change,
                            const struct pair *pairs)
{
    double errors = change == &diff->whole ? 1 : DIFF_STANDARD_ERRORS;
    struct spread spread = spread_of(pairs, diff->runs, errors * diff_sampling_error(diff, change));
    change->percent = isinf(spread.percent) ? change_measured_percent(change) : spread.percent;
    change->low = spread.low;
    change->high = spread.high;
    change->growth = spread.growth;
    if (spread.low > 0 || spread.high < 0)
        change->verdict = verdict_of(diff, change);
}

/* Returns the tree of run number RUN, from 0. */
static struct call_tree *tree_of_run(const struct profile *profile, uint32_t run)
{
    AUTO_VECTOR tally_vector tallies = {0};
    vector_each (tally, &profile->tallies) {
        const struct label *label = label_find(profile, tally->labels, LABEL_RUN);
        if (label && label->text && strtoul(label->text, NULL, 10) == run + 1)
            vector_push(&tallies, *tally);
    }
    struct profile view = *profile;
    view.tallies = tallies;
    return call_tree_create(&view, &(struct format_options){0});
}

static void set_amount(struct pair *pair, int side, struct amount amount)
{
    *(side == BEFORE ? &pair->before : &pair->after) = (double)amount.weight;
}

static void judge_runs(struct diff *diff, const struct side sides[SIDE_COUNT])
{
    size_t runs = diff->runs;
    AUTO_FREE struct pair *whole = allocate(runs, sizeof *whole);
    AUTO_FREE struct pair *own = allocate(diff->rows.count * runs, sizeof *own);
    AUTO_FREE struct pair *totals = allocate(diff->rows.count * runs, sizeof *totals);
    for (int side = 0; side < SIDE_COUNT; side++) {
        for (uint32_t run = 0; run < runs; run++) {
            AUTO_CALL_TREE struct call_tree *tree = tree_of_run(sides[side].profile, run);
            set_amount(&whole[run], side, tree->total);
            vector_each (caption, &tree->captions) {
                size_t at = diff_row_named(diff, caption->text) * runs + run;
                set_amount(&own[at], side, caption->self);
                set_amount(&totals[at], side, caption->total);
            }
        }
    }
    judge_by_spread(diff, &diff->whole, whole);
    diff->scatter = (diff->whole.percent - diff->whole.low) / 100 / DIFF_STANDARD_ERRORS;
    for (size_t i = 0; i < diff->rows.count; i++) {
        judge_by_spread(diff, &diff->rows.items[i].own, &own[i * runs]);
        judge_by_spread(diff, &diff->rows.items[i].own_total, &totals[i * runs]);
    }
}

/* Whether CHANGE is a growth that the machine could cause, and that STEADY is too small to rule
 * out. */
static bool lacks_witness(const struct diff *diff, const struct change *change,
                          const struct amount steady[SIDE_COUNT])
{
    if (change->verdict != VERDICT_MORE || change_measured_percent(change) > diff->limits.drift)
        return false;
    if (!steady[BEFORE].weight || !steady[AFTER].weight)
        return true;
    struct gauge own = gauge_of(diff, change->amounts), others = gauge_of(diff, steady);
    return log(own.ratio / others.ratio) <=
           DIFF_STANDARD_ERRORS * sqrt(own.variance + others.variance);
}

static void doubt_unwitnessed_growth(struct diff *diff)
{
    struct amount steady[SIDE_COUNT] = {0};
    vector_each (row, &diff->rows)
        for (int side = 0; side < SIDE_COUNT && !change_matters(&row->own); side++)
            amount_add(&steady[side], row->own.amounts[side]);
    vector_each (row, &diff->rows) {
        row->may_be_drift = lacks_witness(diff, &row->own, steady);
        if (row->may_be_drift)
            row->own.verdict = VERDICT_NOISE;
        if (lacks_witness(diff, &row->own_total, steady))
            row->own_total.verdict = VERDICT_NOISE;
    }
}

static void judge_pair(struct diff *diff)
{
    if (diff_is_of_time(diff))
        gauge_machine(diff);
    judge_by_drift(diff, &diff->whole);
    vector_each (row, &diff->rows) {
        judge_by_drift(diff, &row->own);
        judge_by_drift(diff, &row->own_total);
    }
    if (diff_is_of_time(diff))
        doubt_unwitnessed_growth(diff);
}

static bool explains(const struct change *callee, const struct change *caller)
{
    return callee->verdict == caller->verdict &&
           fabs(callee->percent) >= EXPLAINING_PART * fabs(caller->percent);
}

/* Returns, for each row, the growth of its calls of the units that explain its change in total. */
static double *explained_growth(const struct diff *diff, const struct side sides[SIDE_COUNT])
{
    const struct diff_row *rows = diff->rows.items;
    double *explained = allocate(diff->rows.count, sizeof *explained);
    for (int side = 0; side < SIDE_COUNT; side++) {
        AUTO_VECTOR call_edges edges = call_tree_edges(sides[side].tree);
        vector_each (edge, &edges) {
            if (edge->caller == NO_INDEX)
                continue;
            uint32_t caller = sides[side].caption_rows[edge->caller];
            uint32_t callee = sides[side].caption_rows[edge->callee];
            if (explains(&rows[callee].own_total, &rows[caller].own_total))
                explained[caller] +=
                    (double)edge->total.weight * (side == BEFORE ? -1 : 1 / diff->drift);
        }
    }
    return explained;
}

/*
 * A caller that is in one profile only may just have been renamed, and one that holds nearly all
 * says no more than the whole does.
 */
static bool is_telling(const struct diff *diff, const struct change *total)
{
    return total->amounts[BEFORE].weight && total->amounts[AFTER].weight &&
           amount_percent(total->amounts[BEFORE], diff->whole.amounts[BEFORE]) < NEARLY_ALL_PERCENT;
}

/* The Lisp's start-up and the like vary with the caches of the machine. */
static void play_down(const struct diff *diff, struct change *change)
{
    if (change_matters(change) && fabs(change->growth) < BACKGROUND_FLOORS * diff_floor(diff))
        change->verdict = VERDICT_SMALL;
}

/* A change shows in the totals of all callers. It is flagged only where it starts. */
static void flag_rows(struct diff *diff, const struct side sides[SIDE_COUNT])
{
    AUTO_FREE double *explained = explained_growth(diff, sides);
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        if (row->is_background) {
            play_down(diff, &row->own);
            play_down(diff, &row->own_total);
        }
        const struct change *total = &row->own_total;
        if (change_matters(&row->own))
            row->flagged = &row->own;
        else if (change_matters(total) && is_telling(diff, total) &&
                 explained[i] / growth_of(diff, total->amounts) < 0.5)
            row->flagged = total;
        const struct amount *self = row->self.amounts;
        bool is_group = *row->name == '[' && strchr(row->name, ' ') && !self[BEFORE].weight &&
                        !self[AFTER].weight;
        row->shown = row->flagged ?: is_group ? &row->total : &row->own;
    }
}

/* The machine's speed changes within a run too, which slows one phase of a program alone. */
static void find_lone_rows(struct diff *diff, const struct side *after)
{
    const struct profile *profile = diff->inputs[AFTER];
    double all[MAX_BUCKETS] = {0}, steady[MAX_BUCKETS] = {0};
    vector_each (tally, &profile->tallies) {
        all[tally->bucket] += (double)tally->weight;
        if (diff->rows.items[after->stack_rows[tally->stack]].own.verdict != VERDICT_MORE)
            steady[tally->bucket] += (double)tally->weight;
    }
    AUTO_FREE double *company = allocate(diff->rows.count, sizeof *company);
    vector_each (tally, &profile->tallies)
        if (tally->weight)
            company[after->stack_rows[tally->stack]] +=
                (double)tally->weight * steady[tally->bucket] / all[tally->bucket];
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        row->may_be_drift |= row->own.verdict == VERDICT_MORE &&
                             change_measured_percent(&row->own) <= diff->limits.drift &&
                             company[i] < MIN_COMPANY * (double)row->own.amounts[AFTER].weight;
    }
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct diff *diff = context;
    const struct diff_row *a = &diff->rows.items[*(const uint32_t *)first];
    const struct diff_row *b = &diff->rows.items[*(const uint32_t *)second];
    if (!a->flagged != !b->flagged)
        return a->flagged ? -1 : 1;
    /* Between two censuses, it is a leak that is looked for. */
    int order = measure_is_census(diff->inputs[AFTER])
                    ? COMPARE(b->shown->growth > 0, a->shown->growth > 0)
                    : 0;
    order = order ?: COMPARE(fabs(b->shown->growth), fabs(a->shown->growth));
    order = order ?: amount_compare(a->own.amounts[AFTER], b->own.amounts[AFTER]);
    order = order ?: amount_compare(a->self.amounts[AFTER], b->self.amounts[AFTER]);
    return order ?: strcmp(a->name, b->name);
}

static void judge_rows(struct diff *diff, const struct side sides[SIDE_COUNT])
{
    if (diff->runs > 1)
        judge_runs(diff, sides);
    else
        judge_pair(diff);
    vector_each (row, &diff->rows) {
        judge_by_drift(diff, &row->self);
        judge_by_drift(diff, &row->total);
    }
    flag_rows(diff, sides);
    if (diff->runs == 1 && diff->inputs[AFTER]->bucket_width && diff_is_of_time(diff))
        find_lone_rows(diff, &sides[AFTER]);
    diff->order = allocate(diff->rows.count, sizeof *diff->order);
    for (uint32_t i = 0; i < diff->rows.count; i++)
        diff->order[i] = i;
    qsort_r(diff->order, diff->rows.count, sizeof *diff->order, compare_rows, diff);
}

const char *diff_cause(const struct diff *diff, const struct diff_row *row)
{
    CLEANUP(word_map_deinit) struct word_map sums = {0}; /* call -> its index + 1 */
    AUTO_VECTOR VECTOR(struct diff_part) calls = {0};
    vector_reserve(&calls, 1);
    vector_each (part, &diff->parts) {
        if (&diff->rows.items[part->row] != row || !*part->call)
            continue;
        union word *known = word_map_put(&sums, (uintptr_t)part->call);
        if (!known->number) {
            vector_push(&calls, (struct diff_part){.call = part->call});
            known->number = calls.count;
        }
        for (int side = 0; side < SIDE_COUNT; side++)
            amount_add(&calls.items[known->number - 1].amounts[side], part->amounts[side]);
    }
    const char *cause = NULL;
    double most = 0.5;
    vector_each (call, &calls) {
        double part = growth_of(diff, call->amounts) / growth_of(diff, row->own.amounts);
        if (part > most) {
            most = part;
            cause = call->call;
        }
    }
    return cause;
}

/*
 * How much garbage a census has only tells how long ago the last collection was. And one that is
 * taken from the REPL finds the one before it in a variable of ours.
 */
static struct profile without_garbage(const struct profile *census)
{
    struct profile view = *census;
    view.tallies = (tally_vector){0};
    vector_each (tally, &census->tallies) {
        bool counts = true;
        for (uint32_t at = tally->stack; counts && at != NO_INDEX;
             at = census->stacks.items[at].parent) {
            const char *name = profile_function_at(census, at)->name;
            counts =
                strcmp(name, NAME_GARBAGE) != 0 && !text_starts_with(name, "LISP-PERF-SAMPLING::*");
        }
        if (counts)
            vector_push(&view.tallies, *tally);
    }
    return view;
}

struct error *diff_create(const struct profile *const profiles[SIDE_COUNT],
                          const char *const names[SIDE_COUNT], const struct diff_options *options,
                          struct diff **diff)
{
    TRY(event_check_alike(profiles[BEFORE], profiles[AFTER]));
    for (int side = 0; side < SIDE_COUNT; side++)
        if (!profile_total(profiles[side]).weight)
            return error_create(ERROR_UNSUPPORTED, "%s has no samples; record it again, for longer",
                                names[side]);
    struct diff *created = *diff = allocate(1, sizeof *created);
    *created = (struct diff){.limits = options->limits, .runs = MAX(options->runs, 1), .drift = 1};
    struct side sides[SIDE_COUNT] = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        created->names[side] = names[side];
        created->inputs[side] = profiles[side];
        if (!measure_is_census(profiles[side]))
            continue;
        created->views[side] = without_garbage(profiles[side]);
        if (created->views[side].tallies.count)
            created->inputs[side] = &created->views[side];
    }
    diff_match(created, options->by_self, sides);
    judge_rows(created, sides);
    for (int side = 0; side < SIDE_COUNT; side++)
        side_deinit(&sides[side]);
    return NULL;
}

void diff_destroy_indirect(struct diff **diff)
{
    if (!*diff)
        return;
    vector_deinit(&(*diff)->rows);
    vector_deinit(&(*diff)->parts);
    string_set_deinit(&(*diff)->row_names);
    string_set_deinit(&(*diff)->calls);
    for (int side = 0; side < SIDE_COUNT; side++)
        vector_deinit(&(*diff)->views[side].tallies);
    free((*diff)->order);
    free(TAKE(*diff));
}
