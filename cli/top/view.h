/* What `top` knows and how the user wants to see it, apart from any terminal. */
#pragma once

#include "cli/arguments.h"
#include "cli/top/rows.h"
#include "util/buffer.h"

/* By own time, the rows are the summary's. In any other order they are all the functions. */
enum view_order { ORDER_BY_OWN, ORDER_BY_SELF, ORDER_BY_TOTAL, ORDER_BY_NAME };

struct view {
    const struct arguments *arguments; /* for --own and --names */
    enum view_order order;
    bool lists_threads;
    bool shows_latest; /* only the last interval */
    bool is_paused;
    int32_t tid; /* the functions are of this thread; 0 for all */
    size_t cursor;

    struct profile *sum;    /* since the start or the last reset; NULL at first */
    struct profile *latest; /* NULL at first */
    /* As of the last view_update. */
    struct buffer verdict, detail, libraries, remark;
    row_vector rows;
    struct amount total;
};

/* Takes INTERVAL over. A sum that has grown too large starts again. */
void view_add(struct view *view, struct profile *interval);
void view_reset(struct view *view);
/* The profile that the rows are made from; NULL at first. */
const struct profile *view_profile(const struct view *view);
/* Makes the rows anew, after any change. The cursor stays with its row, unless that is the first.
 */
void view_update(struct view *view);
void view_deinit(struct view *view);
