/* The tree of a census's holdings: one for each set of keepers and path of types. */
#pragma once

#include "symbols/heap/census.h"

/* A longer path, or a new one in a tree of that many, leaves out the type that holds its last. */
enum { MAX_HOLDING_DEPTH = 24, MAX_HOLDINGS = 1 << 19 };

#define NO_KEEPERS ((struct keepers){NO_INDEX, NO_INDEX})

struct holding_index {
    struct census *census;
    struct word_map tops, steps;
};

void holding_index_deinit(struct holding_index *index);

uint32_t holding_top(struct holding_index *index, struct keepers keepers);

/*
 * Returns the holding of an object of TYPE that one of HOLDER refers to. A path that would end in
 * the same types twice ends in them once, so a list or a tree does not deepen it.
 */
uint32_t holding_below(struct holding_index *index, uint32_t holder, uint32_t type);

/* Once there are more than two, KEEPERS stay as they are. */
struct keepers keepers_join(struct keepers keepers, struct keepers others);
