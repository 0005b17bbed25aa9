/*
 * A failure needs a growth that neither noise, nor the machine, nor work that only moved can
 * explain. A pass needs the growth to be within the limit whatever the machine did to the whole.
 * Between the two, the comparison cannot tell.
 */
#include "analysis/diff_gate.h"

#include <math.h>

enum { MIN_SAMPLES = 20, PRECISE_POINTS = 6 };
/* The parts of the limit that a range must be above: for a failure, and to stop early for one. */
#define PROVEN_PART 0.5
#define SETTLED_PART 0.75

static double weight_before(const struct change *change)
{
    return (double)change->amounts[BEFORE].weight;
}

/* What is under the threshold is not flagged, and so fails nothing. */
static double bar_of(const struct gate *gate)
{
    return fmax(gate->diff->limits.allowed, gate->diff->limits.threshold);
}

/* Several runs have seen the machine's speed change. One pair has only what it measured. */
static double seen_percent(const struct diff *diff, const struct change *change)
{
    return diff->runs > 1 ? change->percent : change_measured_percent(change);
}

/* So narrow a range is not worth more runs, also if the limit is within it. */
static bool is_precise(const struct change *change)
{
    return change->high - change->low <= PRECISE_POINTS;
}

static bool is_no_slower(const struct diff *diff)
{
    const struct change *whole = &diff->whole;
    double noise = DIFF_STANDARD_ERRORS * diff_sampling_error(diff, whole);
    return seen_percent(diff, whole) <= diff->limits.floor ||
           (diff->runs > 1 ? whole->low <= 0 : change_measured_growth(whole) <= noise);
}

/*
 * A renamed function is one that vanished and one that is new, so these count however small, and
 * what was lost goes to the new ones first.
 */
static void trace_moves(struct gate *gate)
{
    const struct diff *diff = gate->diff;
    double lost = 0, arrived = 0, grown = 0, error = 0;
    vector_each (row, &diff->rows) {
        const struct change *own = &row->own;
        if (own->verdict == VERDICT_NOISE && weight_before(own) && own->amounts[AFTER].weight)
            continue;
        *(own->growth < 0 ? &lost : weight_before(own) ? &grown : &arrived) += fabs(own->growth);
        if (own->growth < 0) {
            bool hands_on = !own->amounts[AFTER].weight || 2 * row->own_total.growth > own->growth;
            *(hands_on ? &gate->handed_on : &gate->saved) -= own->growth;
        }
        error = hypot(error, diff_sampling_error(diff, own));
    }
    double excess = arrived + grown - lost;
    bool is_even = excess <= lost && excess <= fmax(DIFF_STANDARD_ERRORS * error, diff_floor(diff));
    gate->moved_to_new = is_even || lost >= arrived ? 1 : lost / arrived;
    gate->moved_to_old = is_even ? 1 : lost > arrived ? (lost - arrived) / grown : 0;
}

/*
 * Whether ROW's growth is only offset by a saving elsewhere, which does not excuse it unless the
 * program is clearly faster for it.
 */
static bool is_merely_offset(const struct gate *gate, const struct diff_row *row)
{
    const struct change *own = &row->own;
    return row->flagged == own && weight_before(own) && 2 * gate->saved > own->growth &&
           2 * gate->handed_on < own->growth && 2 * row->own_total.growth > own->growth &&
           seen_percent(gate->diff, &gate->diff->whole) > -bar_of(gate);
}

/* PERCENT, a growth of ROW's CHANGE, if what that took over from others had been its before. */
static double excess_of(const struct gate *gate, const struct diff_row *row,
                        const struct change *change, double percent)
{
    const struct change *whole = &gate->diff->whole;
    double before = weight_before(change), moved = before ? gate->moved_to_old : gate->moved_to_new;
    /* A total also grows when its function starts to call what others used to. */
    if (change != &row->own)
        moved = whole->verdict == VERDICT_NOISE ? 1 : 1 - fmax(whole->growth, 0) / change->growth;
    if (moved <= 0 || is_merely_offset(gate, row))
        return percent;
    double growth = change->growth * (before ? percent / change->percent : 1);
    double taken = moved * change->growth;
    return 100 * (growth - taken) / (before + taken);
}

/* Among many functions, one is likely to be high by chance: its whole range must be well up. */
static bool is_proven(const struct gate *gate, const struct diff_row *row, double part_of_limit)
{
    const struct diff *diff = gate->diff;
    const struct change *change = row->flagged;
    if (diff->runs == 1)
        return !row->may_be_drift;
    if (!weight_before(change))
        return !gate->moved_to_new || diff->whole.low > 0;
    return excess_of(gate, row, change, change->low) > part_of_limit * diff->limits.allowed;
}

enum outcome gate_judge_row(const struct gate *gate, const struct diff_row *row)
{
    const struct diff *diff = gate->diff;
    const struct change *change = row->flagged ?: &row->own, *whole = &diff->whole;
    if (change->growth <= DIFF_STANDARD_ERRORS * diff_sampling_error(diff, change) ||
        change->growth < diff_floor(diff) || change->percent < diff->limits.threshold ||
        change->verdict == VERDICT_SMALL ||
        excess_of(gate, row, change, change->percent) <= diff->limits.allowed)
        return OUTCOME_PASSED;
    bool is_seen = seen_percent(diff, change) > diff->limits.allowed;
    double whole_growth = seen_percent(diff, whole) / 100 * weight_before(whole);
    if (gate->is_no_slower && 2 * whole_growth < change->growth && !is_merely_offset(gate, row)) {
        /* The others lost its time, unless it was the machine that made them faster. */
        double hidden = diff->runs > 1 ? whole->high / 100 * weight_before(whole) : whole->growth;
        return is_seen && weight_before(change) && 2 * hidden >= change->growth ? OUTCOME_UNSURE
                                                                                : OUTCOME_PASSED;
    }
    return row->flagged && is_seen && is_proven(gate, row, PROVEN_PART) ? OUTCOME_FAILED
                                                                        : OUTCOME_UNSURE;
}

static enum outcome judge_whole(const struct gate *gate)
{
    const struct diff *diff = gate->diff;
    const struct change *whole = &diff->whole;
    double bar = fmax(bar_of(gate), diff->limits.floor);
    if (seen_percent(diff, whole) <= bar) {
        bool is_open = diff->runs > 1 && whole->high > bar && !is_precise(whole);
        return is_open || gate->has_few_samples ? OUTCOME_UNSURE : OUTCOME_PASSED;
    }
    vector_each (row, &diff->rows)
        if (row->may_be_drift && change_measured_percent(whole) <= diff->limits.drift)
            return OUTCOME_UNSURE;
    return whole->verdict == VERDICT_MORE && whole->percent > diff->limits.allowed ? OUTCOME_FAILED
                                                                                   : OUTCOME_UNSURE;
}

struct gate gate_of(const struct diff *diff)
{
    const struct amount *amounts = diff->whole.amounts;
    struct gate gate = {
        .diff = diff,
        .is_no_slower = is_no_slower(diff),
        .has_few_samples = !diff->inputs[BEFORE]->counts_calls &&
                           MAX(amounts[BEFORE].count, amounts[AFTER].count) < MIN_SAMPLES,
    };
    trace_moves(&gate);
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        enum outcome outcome = gate_judge_row(&gate, row);
        gate.worst = outcome > gate.outcome ? row : gate.worst;
        gate.outcome = MAX(gate.outcome, outcome);
    }
    gate.whole = judge_whole(&gate);
    gate.outcome = MAX(gate.outcome, gate.whole);
    return gate;
}

static bool may_yet_fail(const struct gate *gate, const struct diff_row *row)
{
    return row->own.verdict == VERDICT_NOISE && row->own.growth >= diff_floor(gate->diff) &&
           row->own.percent > bar_of(gate);
}

bool gate_is_settled(const struct gate *gate)
{
    const struct diff *diff = gate->diff;
    const struct change *whole = &diff->whole;
    if (gate->whole == OUTCOME_FAILED &&
        (whole->low > SETTLED_PART * diff->limits.allowed || is_precise(whole)))
        return true;
    bool is_open = gate->outcome != OUTCOME_PASSED;
    vector_each (row, &diff->rows) {
        if (gate_judge_row(gate, row) == OUTCOME_FAILED && is_proven(gate, row, SETTLED_PART))
            return true;
        is_open |= may_yet_fail(gate, row);
    }
    return !is_open;
}
