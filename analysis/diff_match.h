/* Joins the functions and the units of own time of two profiles into rows, by their names. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/diff_model.h"
#include "analysis/own_time.h"

/* One profile by units. */
struct side {
    struct own_time *own;
    struct profile *profile;
    struct call_tree *tree;
    uint32_t *stack_rows, *caption_rows;
};

/* Fills in the amounts of DIFF's rows and parts from its inputs, and SIDES, which start zeroed. */
void diff_match(struct diff *diff, bool by_self, struct side sides[SIDE_COUNT]);
void side_deinit(struct side *side);

/* Returns the row that has this stable NAME, which is added if need be. */
uint32_t diff_row_named(struct diff *diff, const char *name);
