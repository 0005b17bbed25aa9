/* What a comparison of two profiles consists of. analysis/diff.h makes one. */
#pragma once

#include "profile/profile.h"

enum { BEFORE, AFTER, SIDE_COUNT };

/* A change is noise while it is within this many standard errors. */
enum { DIFF_STANDARD_ERRORS = 3 };

/* The label that numbers the runs in a profile, from 1. */
#define LABEL_RUN "run"

/* All are percentages. */
struct diff_limits {
    double threshold; /* a smaller change of a function's own amount does not matter */
    double floor;     /* nor does one that is a smaller part of the whole profile */
    double drift;     /* up to this, a change common to most functions may be the machine's */
    double allowed;   /* more growth than this is a regression: see analysis/diff_gate.h */
};

#define DIFF_DEFAULT_LIMITS                                                                        \
    ((struct diff_limits){.threshold = 20, .floor = 2, .drift = 60, .allowed = 20})

/* A census is exact, and a leak is slow. */
#define DIFF_CENSUS_LIMITS ((struct diff_limits){.threshold = 1, .floor = 0.2, .allowed = 1})

struct diff_options {
    struct diff_limits limits;
    /* Above 1, each profile holds this many runs, and those with one number were made together. */
    uint32_t runs;
    bool by_self; /* for stacks that no longer show who called whom: own time is self time */
};

enum verdict { VERDICT_NOISE, VERDICT_SMALL, VERDICT_LESS, VERDICT_MORE };

struct change {
    struct amount amounts[SIDE_COUNT]; /* of all runs together */
    /* Without the drift, or in a typical pair of runs. Infinite if there was nothing before. */
    double percent;
    double low, high; /* the range that noise leaves open for it */
    double growth;    /* the same change as a weight */
    enum verdict verdict;
};

/* A function, or a unit of analysis/own_time.h, or both. */
struct diff_row {
    const char *name; /* as from stable_name */
    const char *short_name;
    struct change self, total;    /* of the function */
    struct change own, own_total; /* of the unit; and with the units that it calls */
    /* What it is flagged for: `own`, or `own_total` where no callee explains that; or NULL. */
    const struct change *flagged;
    const struct change *shown; /* that, or else `own`; but `total` for a frame [KEY VALUE] */
    /* It grew, and too little kept its speed at the same times to show that the machine did. */
    bool may_be_drift;
    bool is_background; /* a unit of the system, in a profile that is about other code */
};

/* The own time of a row under one caller that leaves it by one call. */
struct diff_part {
    uint32_t row;
    const char *call; /* for people; empty for its own code */
    struct amount amounts[SIDE_COUNT];
};

struct diff {
    const char *names[SIDE_COUNT]; /* of the files */
    const struct profile *inputs[SIDE_COUNT];
    struct diff_limits limits;
    uint32_t runs;

    double drift;   /* the factor by which the machine was slower afterwards; 1 if none is known */
    double scatter; /* the standard deviation, as a fraction, of functions around the drift */
    struct change whole;
    VECTOR(struct diff_row) rows;
    uint32_t *order; /* of the rows: flagged ones first, then by the size of the change */

    /* Private. */
    struct profile views[SIDE_COUNT]; /* of censuses: only the tallies are their own */
    VECTOR(struct diff_part) parts;
    struct string_set row_names, calls;
};
