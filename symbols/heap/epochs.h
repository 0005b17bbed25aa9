/*
 * What the collector was doing, and when; and what follows from that about where code was.
 *
 * Epoch N lasts from the end of collection N to the end of collection N + 1. Only a collection
 * moves or frees code, so an address has at most one owner in an epoch. The observations on both
 * sides of a sample give the epochs that it may lie in. Each Lisp has its own rules for counting
 * collections, and for proving that one left a piece of code alone.
 */
#pragma once

#include "symbols/heap/blob.h"

enum { STATE_DETAIL_WORDS = 21 };

/* The collector's state at one instant. */
struct collector_state {
    uint32_t count; /* of collections begun */
    bool is_collecting;
    uint32_t next_serial; /* every blob with a lower one exists, or did; 0 if not known */
    uint64_t detail[STATE_DETAIL_WORDS]; /* for the Lisp's rules: a struct of 64-bit words */
};

/* A time over which the state was seen to be the same. */
struct period {
    uint64_t from, to;
    uint64_t epoch; /* during a collection, the one that follows it */
    struct collector_state state;
    bool is_finished; /* every collection that the state counts is known to have ended */
};

struct epoch_history;

struct epoch_rules {
    /*
     * Code on the stacks stays in place during a collection, so a sample from then fits either
     * epoch. Otherwise it may hold addresses of both.
     */
    bool pins_stacks;
    /* Completes NEXT, which is to follow HISTORY's periods, if there are any: above all, its epoch.
     */
    void (*place)(const struct epoch_history *history, struct period *next);
    /* BLOB is there in the latest epoch. Returns the first from which it provably was. */
    uint64_t (*owned_since)(const struct epoch_history *history, const struct code_blob *blob);
    /* BLOB was there in EPOCH. Returns the last epoch until which no other code had its place. */
    uint64_t (*owned_until)(const struct epoch_history *history, const struct code_blob *blob,
                            uint64_t epoch);
};

/* Holds the latest few thousand periods. */
struct epoch_history {
    const struct epoch_rules *rules;
    VECTOR(struct period) periods;
};

void epochs_deinit(struct epoch_history *history);

/* Notes that STATE held at some instant between the times BEFORE and AFTER. */
void epochs_observe(struct epoch_history *history, const struct collector_state *state,
                    uint64_t before, uint64_t after);

/* Returns the last period outside a collection that is not after EPOCH; or NULL. */
const struct period *epochs_quiet(const struct epoch_history *history, uint64_t epoch);

/* HISTORY must not be empty, here and below. The result lives until the next observation. */
static inline const struct period *epochs_latest(const struct epoch_history *history)
{
    return vector_last(&history->periods);
}

/* The last epoch whose addresses a sample can have held by the end of PERIOD. */
static inline uint64_t epochs_reached(const struct epoch_history *history,
                                      const struct period *period)
{
    return period->epoch - (period->state.is_collecting && history->rules->pins_stacks);
}

/*
 * The epochs whose addresses a sample may hold. FIRST is LAST + 1 if it was surely taken during the
 * collection between those two, and either will do.
 */
struct epoch_span {
    uint64_t first, last;
    uint32_t next_serial; /* code with this serial or a higher one did not exist; 0 if not known */
};

/* Returns false if nothing has been observed since TIME. */
bool epochs_at(const struct epoch_history *history, uint64_t time, struct epoch_span *span);
