/*
 * What the collector was doing, and when; and what follows from that about where code was.
 *
 * Epoch N lasts from the end of collection N to the end of collection N + 1. Only a collection
 * moves or frees code, so an address has at most one owner in an epoch. While a collection runs,
 * no Lisp code does, and the code on the stacks is pinned: a sample from then fits either epoch.
 */
#pragma once

#include "symbols/sbcl/spaces.h"

/* The collector's state at one instant. */
struct collector_state {
    uint32_t count; /* of collections begun */
    bool is_collecting;
    uint32_t next_serial; /* every code object with a lower one exists, or did; 0 if not known */
    /* The rest is 0 during a collection. */
    uint64_t young_bytes; /* grows as the program runs */
    struct generation_state {
        uint64_t bytes;       /* left 0 for the youngest */
        uint64_t collections; /* since it was last promoted */
    } generations[PSEUDO_STATIC_GENERATION];
};

/* A time over which the state was seen to be the same. */
struct period {
    uint64_t from, to;
    uint64_t epoch; /* during a collection, the one that follows it */
    struct collector_state state;
    bool is_finished; /* every collection that the state counts is known to have ended */
    /* Code with a serial below promoted[G] has reached generation G. */
    uint32_t promoted[PSEUDO_STATIC_GENERATION];
};

/* Holds the latest few thousand periods. A zeroed history is empty. */
struct epoch_history {
    VECTOR(struct period) periods;
};

void epochs_deinit(struct epoch_history *history);

/* Records that STATE held at some instant between the times BEFORE and AFTER. */
void epochs_observe(struct epoch_history *history, const struct collector_state *state,
                    uint64_t before, uint64_t after);

/* HISTORY must not be empty, here and below. The result lives until the next observation. */
static inline const struct period *epochs_latest(const struct epoch_history *history)
{
    return vector_last(&history->periods);
}

/*
 * The epochs in which a sample may have been taken. FIRST is LAST + 1 if it was surely taken during
 * the collection between those two.
 */
struct epoch_span {
    uint64_t first, last;
    uint32_t next_serial; /* code with this serial or a higher one did not exist; 0 if not known */
};

/* Returns false if nothing has been observed since TIME. */
bool epochs_at(const struct epoch_history *history, uint64_t time, struct epoch_span *span);

/* BLOB is there in the latest epoch. Returns the first from which it provably owned its address. */
uint64_t epochs_owned_since(const struct epoch_history *history, const struct code_blob *blob);
/* BLOB was there in EPOCH. Returns the last epoch until which no other code had its place. */
uint64_t epochs_owned_until(const struct epoch_history *history, const struct code_blob *blob,
                            uint64_t epoch);
