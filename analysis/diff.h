/* Two profiles compared function by function. docs/reports.md explains the rules. */
#pragma once

#include "analysis/call_tree.h"
#include "util/error.h"

enum { BEFORE, AFTER, SIDE_COUNT };

/* A change is noise while it is within this many standard errors. */
enum { DIFF_STANDARD_ERRORS = 3 };

/* All are percentages. */
struct diff_limits {
    double threshold; /* a smaller change of a function's own amount does not matter */
    double floor;     /* nor does one that is a smaller part of the whole profile */
    double drift;     /* up to this, a change common to most functions is the machine's */
};

#define DIFF_DEFAULT_LIMITS ((struct diff_limits){.threshold = 20, .floor = 2, .drift = 25})

enum verdict { VERDICT_NOISE, VERDICT_SMALL, VERDICT_LESS, VERDICT_MORE };

struct change {
    struct amount amounts[SIDE_COUNT];
    double percent; /* with the drift taken out; infinite if there was nothing before */
    enum verdict verdict;
};

struct diff_row {
    const char *name;
    struct change self, total;
    /* The change that it is flagged for: `self`, or `total` where no callee explains it; or NULL.
     */
    const struct change *flagged;
    const struct change *shown; /* that, or else `self`; but `total` for a frame [KEY VALUE] */
};

struct diff {
    const char *names[SIDE_COUNT]; /* of the files */
    struct diff_limits limits;
    /* With one function for each name. */
    struct profile *profiles[SIDE_COUNT];
    struct call_tree *trees[SIDE_COUNT];
    uint32_t *caption_rows[SIDE_COUNT]; /* the row of each of a tree's captions */

    double drift;   /* the factor by which the machine was slower afterwards; 1 if none is known */
    double scatter; /* the standard deviation, as a fraction, of functions around the drift */
    struct change whole;
    VECTOR(struct diff_row) rows;
    uint32_t *order; /* of the rows: flagged ones first, then by the size of the change */
};

#define AUTO_DIFF CLEANUP(diff_destroy_indirect)

/* NAMES must outlive the result. Profiles of different events are refused. */
MUST_CHECK struct error *diff_create(const struct profile *const profiles[SIDE_COUNT],
                                     const char *const names[SIDE_COUNT], struct diff_limits limits,
                                     struct diff **diff);
void diff_destroy_indirect(struct diff **diff);

struct change diff_judge(const struct diff *diff, struct amount before, struct amount after);

static inline bool change_matters(const struct change *change)
{
    return change->verdict == VERDICT_LESS || change->verdict == VERDICT_MORE;
}

/* The change as measured, drift included. */
double change_measured_percent(const struct change *change);
