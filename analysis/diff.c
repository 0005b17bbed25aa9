#include "analysis/diff.h"

#include "analysis/measure.h"
#include "profile/copy.h"
#include "util/text.h"

#include <math.h>

/* A call helps to measure the drift if it has this much of its own in both profiles. */
enum { MIN_GAUGE_SAMPLES = 30, MIN_GAUGE_PERCENT = 2, MIN_SCATTER_GAUGES = 5 };
/* For a normal distribution, the standard deviation over the median absolute deviation. */
#define DEVIATIONS_PER_MEDIAN 1.4826
/* A callee explains its caller's change if its own, in percent, is at least this part of it. */
#define EXPLAINING_PART 0.75

/* An anonymous function may be named after its file, which two checkouts have in two folders. */
static char *name_for_matching(const char *name)
{
    const char *path = strstr(name, ":IN \"/");
    if (!path)
        return copy_string(name);
    return format_string("%.*s:IN \"%s", (int)(path - name), name, text_base_name(path));
}

static struct profile *merged_by_name(const struct profile *from)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(from), from);
    AUTO_FREE uint32_t *frames = allocate(from->frames.count, sizeof *frames);
    for (size_t i = 0; i < from->frames.count; i++) {
        AUTO_FREE char *name =
            name_for_matching(from->functions.items[from->frames.items[i].function].name);
        frames[i] = profile_named_frame(copy.to, name, FUNCTION_LISP);
    }
    copy_with_frames(&copy, frames);
    return copy.to;
}

static void match_captions(struct diff *diff)
{
    CLEANUP(string_set_deinit) struct string_set names = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct call_tree *tree = diff->trees[side];
        diff->caption_rows[side] = allocate(tree->captions.count, sizeof(uint32_t));
        for (size_t i = 0; i < tree->captions.count; i++) {
            const struct call_caption *caption = &tree->captions.items[i];
            uint32_t row = string_set_index(&names, caption->text, strlen(caption->text));
            if (row == diff->rows.count)
                vector_push(&diff->rows, (struct diff_row){caption->text});
            diff->caption_rows[side][i] = row;
            diff->rows.items[row].self.amounts[side] = caption->self;
            diff->rows.items[row].total.amounts[side] = caption->total;
        }
    }
}

/* An edge of the call graph, between rows. */
struct call {
    uint32_t caller, callee;
    struct amount self[SIDE_COUNT], total[SIDE_COUNT];
};

typedef VECTOR(struct call) call_vector;

static call_vector match_calls(const struct diff *diff)
{
    call_vector calls = {0};
    vector_reserve(&calls, 1);
    CLEANUP(word_map_deinit) struct word_map known = {0}; /* (caller, callee) -> call + 1 */
    for (int side = 0; side < SIDE_COUNT; side++) {
        const uint32_t *rows = diff->caption_rows[side];
        AUTO_VECTOR call_edges edges = call_tree_edges(diff->trees[side]);
        vector_each (edge, &edges) {
            uint32_t caller = edge->caller == NO_INDEX ? NO_INDEX : rows[edge->caller];
            union word *found = word_map_put(&known, (uint64_t)caller << 32 | rows[edge->callee]);
            if (!found->number) {
                vector_push(&calls, (struct call){caller, rows[edge->callee]});
                found->number = calls.count;
            }
            calls.items[found->number - 1].self[side] = edge->self;
            calls.items[found->number - 1].total[side] = edge->total;
        }
    }
    return calls;
}

static bool is_gauge(const struct diff *diff, const struct call *call)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct amount self = call->self[side];
        if ((self.count < MIN_GAUGE_SAMPLES && !diff->profiles[side]->counts_calls) ||
            !self.weight || amount_percent(self, diff->trees[side]->total) < MIN_GAUGE_PERCENT)
            return false;
    }
    return true;
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

typedef VECTOR(double) double_vector;

/* Of a weight whose count of samples is a Poisson variable. Calls are timed, not sampled. */
static double variance_of(const struct diff *diff, struct amount amount)
{
    if (diff->profiles[BEFORE]->counts_calls || !amount.count)
        return 0;
    return (double)amount.weight * (double)amount.weight / (double)amount.count;
}

/* Sorts VALUES. Of two middle ones it returns the lower. */
static double median_of(double_vector *values)
{
    vector_sort(values, compare_doubles);
    return values->items[(values->count - 1) / 2];
}

/* Between two middle ratios, the least drift is right. */
static double drift_of(const struct diff *diff, double_vector *ratios)
{
    double lower = median_of(ratios), upper = ratios->items[ratios->count / 2];
    double drift = fmin(fmax(1, lower), upper);
    return fmax(drift, 1 / drift) <= 1 + diff->limits.drift / 100 ? drift : 1;
}

/* A busy machine slows some code more than other code: this is the spread beyond sampling's. */
static double scatter_of(const struct diff *diff, double_vector *ratios, double sampling_variance)
{
    double median = median_of(ratios);
    vector_each (ratio, ratios)
        *ratio = fabs(*ratio / median - 1);
    double deviation = median_of(ratios) * DEVIATIONS_PER_MEDIAN;
    return fmin(sqrt(fmax(deviation * deviation - sampling_variance, 0)),
                diff->limits.drift / 100 / DIFF_STANDARD_ERRORS);
}

/*
 * Judges the machine by the calls that have much time of their own. Each has one vote, so a change
 * in the heaviest is not taken for drift.
 */
static void gauge_machine(struct diff *diff, const call_vector *calls)
{
    AUTO_VECTOR double_vector ratios = {0};
    AUTO_VECTOR double_vector variances = {0}; /* of the ratios, relative to them */
    vector_each (call, calls) {
        if (!is_gauge(diff, call))
            continue;
        double before = (double)call->self[BEFORE].weight, after = (double)call->self[AFTER].weight;
        vector_push(&ratios, after / before);
        vector_push(&variances, variance_of(diff, call->self[BEFORE]) / (before * before) +
                                    variance_of(diff, call->self[AFTER]) / (after * after));
    }
    diff->drift = 1;
    if (!ratios.count || strcmp(event_noun(diff->profiles[BEFORE]), "time") != 0)
        return;
    diff->drift = drift_of(diff, &ratios);
    if (ratios.count >= MIN_SCATTER_GAUGES)
        diff->scatter = scatter_of(diff, &ratios, median_of(&variances));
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

double change_measured_percent(const struct change *change)
{
    const struct amount *amounts = change->amounts;
    return percent_of((double)amounts[AFTER].weight - (double)amounts[BEFORE].weight,
                      amounts[BEFORE]);
}

struct change diff_judge(const struct diff *diff, struct amount before, struct amount after)
{
    struct change change = {{before, after}};
    double growth = growth_of(diff, change.amounts);
    change.percent = percent_of(growth, before);
    double error =
        sqrt(variance_of(diff, before) + variance_of(diff, after) / (diff->drift * diff->drift));
    /* What stood still while the others moved has not changed. */
    double measured = ((double)after.weight - (double)before.weight) * copysign(1, growth);
    double whole = (double)diff->trees[BEFORE]->total.weight;
    if (fabs(growth) <=
            DIFF_STANDARD_ERRORS * hypot(error, diff->scatter * (double)before.weight) ||
        measured <= error)
        change.verdict = VERDICT_NOISE;
    else if (fabs(change.percent) < diff->limits.threshold ||
             100 * fabs(growth) < diff->limits.floor * whole)
        change.verdict = VERDICT_SMALL;
    else
        change.verdict = growth > 0 ? VERDICT_MORE : VERDICT_LESS;
    return change;
}

static bool explains(const struct change *callee, const struct change *caller)
{
    return callee->verdict == caller->verdict &&
           fabs(callee->percent) >= EXPLAINING_PART * fabs(caller->percent);
}

/* A change shows in the totals of all callers. It is flagged only where it starts. */
static void flag_rows(struct diff *diff, const call_vector *calls)
{
    struct diff_row *rows = diff->rows.items;
    AUTO_FREE double *explained = allocate(diff->rows.count, sizeof *explained);
    vector_each (call, calls)
        if (call->caller != NO_INDEX && call->caller != call->callee &&
            explains(&rows[call->callee].total, &rows[call->caller].total))
            explained[call->caller] += growth_of(diff, call->total);
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct change *total = &rows[i].total;
        /* A caller that is in one profile only may just have been renamed. */
        bool is_in_both = total->amounts[BEFORE].weight && total->amounts[AFTER].weight;
        if (change_matters(&rows[i].self))
            rows[i].flagged = &rows[i].self;
        else if (change_matters(total) && is_in_both &&
                 explained[i] / growth_of(diff, total->amounts) < 0.5)
            rows[i].flagged = total;
        const struct amount *self = rows[i].self.amounts;
        bool is_group = *rows[i].name == '[' && strchr(rows[i].name, ' ') && !self[BEFORE].weight &&
                        !self[AFTER].weight;
        rows[i].shown = rows[i].flagged ?: is_group ? total : &rows[i].self;
    }
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct diff *diff = context;
    const struct diff_row *a = &diff->rows.items[*(const uint32_t *)first];
    const struct diff_row *b = &diff->rows.items[*(const uint32_t *)second];
    if (!a->flagged != !b->flagged)
        return a->flagged ? -1 : 1;
    double size_a = fabs(growth_of(diff, a->shown->amounts));
    double size_b = fabs(growth_of(diff, b->shown->amounts));
    int order = COMPARE(size_b, size_a);
    order = order ? order : amount_compare(a->self.amounts[AFTER], b->self.amounts[AFTER]);
    return order ? order : strcmp(a->name, b->name);
}

static void judge_rows(struct diff *diff)
{
    AUTO_VECTOR call_vector calls = match_calls(diff);
    gauge_machine(diff, &calls);
    diff->whole = diff_judge(diff, diff->trees[BEFORE]->total, diff->trees[AFTER]->total);
    vector_each (row, &diff->rows) {
        row->self = diff_judge(diff, row->self.amounts[BEFORE], row->self.amounts[AFTER]);
        row->total = diff_judge(diff, row->total.amounts[BEFORE], row->total.amounts[AFTER]);
    }
    flag_rows(diff, &calls);
    diff->order = allocate(diff->rows.count, sizeof *diff->order);
    for (uint32_t i = 0; i < diff->rows.count; i++)
        diff->order[i] = i;
    qsort_r(diff->order, diff->rows.count, sizeof *diff->order, compare_rows, diff);
}

struct error *diff_create(const struct profile *const profiles[SIDE_COUNT],
                          const char *const names[SIDE_COUNT], struct diff_limits limits,
                          struct diff **diff)
{
    TRY(event_check_alike(profiles[BEFORE], profiles[AFTER]));
    for (int side = 0; side < SIDE_COUNT; side++)
        if (!profile_total(profiles[side]).weight)
            return error_create(ERROR_UNSUPPORTED, "%s has no samples; record it again, for longer",
                                names[side]);
    struct diff *created = *diff = allocate(1, sizeof *created);
    created->limits = limits;
    for (int side = 0; side < SIDE_COUNT; side++) {
        created->names[side] = names[side];
        created->profiles[side] = merged_by_name(profiles[side]);
        created->trees[side] =
            call_tree_create(created->profiles[side], &(struct format_options){0});
    }
    match_captions(created);
    judge_rows(created);
    return NULL;
}

void diff_destroy_indirect(struct diff **diff)
{
    if (!*diff)
        return;
    for (int side = 0; side < SIDE_COUNT; side++) {
        profile_destroy((*diff)->profiles[side]);
        call_tree_destroy_indirect(&(*diff)->trees[side]);
        free((*diff)->caption_rows[side]);
    }
    vector_deinit(&(*diff)->rows);
    free((*diff)->order);
    free(*diff);
}
