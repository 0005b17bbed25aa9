/* The tables of `top`: a profile as rows, each with its callers. */
#pragma once

#include "analysis/own_time.h"

enum { MAX_CALLERS = 5 };

/* Its texts are valid UTF-8. */
struct top_row {
    char *name;
    char *evidence;            /* what follows the name; or NULL */
    struct amount self, total; /* of a unit, `self` is its own time */
    int32_t tid;               /* of a thread */
    bool is_method;            /* of the unit above it */
    struct top_caller {
        char *name;
        struct amount amount;
    } callers[MAX_CALLERS]; /* the heaviest first */
    size_t caller_count;
};

typedef VECTOR(struct top_row) row_vector;

/* These append to ROWS. PROFILE has had owners_assign. */

/*
 * The units that the summary lists, in its order, each followed by its methods. Their callers are
 * the nearest outside the system.
 */
void rows_of_units(row_vector *rows, const struct profile *profile, const struct own_time *own,
                   bool short_names);
void rows_of_functions(row_vector *rows, const struct profile *profile, bool short_names);
void rows_of_threads(row_vector *rows, const struct profile *profile);

void rows_deinit(row_vector *rows);
