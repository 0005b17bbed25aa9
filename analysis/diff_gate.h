/* Whether a comparison shows more growth than its limits allow, shows none, or cannot tell. */
#pragma once

#include "analysis/diff.h"

/* A worse one is greater. */
enum outcome { OUTCOME_PASSED, OUTCOME_UNSURE, OUTCOME_FAILED };

struct gate {
    const struct diff *diff;
    /* The parts of the growth of new functions, and of the others, that some function lost. */
    double moved_to_new, moved_to_old;
    /* What was lost by functions that are gone or still call the work, and what by the others. */
    double handed_on, saved;
    bool is_no_slower;    /* the whole */
    bool has_few_samples; /* too few to say anything */
    enum outcome whole;
    const struct diff_row *worst; /* the first of those with the worst outcome; NULL if all pass */
    enum outcome outcome;         /* the worst of the whole's and the rows' */
};

struct gate gate_of(const struct diff *diff);

enum outcome gate_judge_row(const struct gate *gate, const struct diff_row *row);

/* Of each side, unless the user says how many. */
enum { GATE_FEWEST_RUNS = 6, GATE_MOST_RUNS = 30 };

/* Whether more runs are unlikely to change the outcome. */
bool gate_is_settled(const struct gate *gate);
