/*
 * Keeps a clock's samples out of step with periodic work.
 *
 * The kernel's timer has a fixed period, so work with the same period, or a simple fraction of it,
 * is always seen in the same place. Changing the period is no cure: threads that have inherited the
 * event do not follow, and the part of a period that has passed is lost. Enabling and disabling do
 * reach those threads, and a disabled timer keeps what it had left.
 *
 * So each event has a twin with the same period, and the two take turns of random length. Each
 * comes back at a random phase of the work. One of them is always on, so the rate is unchanged and
 * all samples weigh the same.
 *
 * A turn interrupts a CPU twice for each thread that has the event. So only the twins that have
 * lately given samples take turns, and the turns are made longer where they would cost much. A
 * thread that ends loses what both twins had left, so its first few samples ask for no turns.
 */
#pragma once

#include "util/hash.h"
#include "util/vector.h"

enum { COUNTED_THREADS = 1021, REMEMBERED_TURNS = 8 };

/* Set `period`, in nanoseconds, and zero the rest. */
struct twins {
    uint64_t period;
    VECTOR(struct twin_pair {
        int events[2];       /* the second may be -1 */
        unsigned current;    /* which of them samples */
        unsigned turns_left; /* until it is taken to be idle */
    }) pairs;
    struct word_map pair_of_id;
    VECTOR(size_t) busy; /* the pairs that have turns left */
    struct {
        uint32_t tid, samples;
    } threads[COUNTED_THREADS]; /* a thread takes the place of another with the same remainder */
    uint64_t next_turn, turns;
    uint64_t costs[REMEMBERED_TURNS]; /* the CPU time of the latest ones */
};

/* Takes over the descriptors of two events, which have IDS. The second is disabled, or -1. */
void twins_add(struct twins *twins, const int events[2], const uint64_t ids[2]);
void twins_deinit(struct twins *twins);

/* Enables or disables the current event of each pair. */
void twins_switch(struct twins *twins, bool is_on);

/*
 * The event with this ID gave a sample of the thread or the CPU numbered TID. Others' IDs are
 * passed over.
 */
void twins_hear(struct twins *twins, uint64_t id, uint32_t tid);

/*
 * A turn has taken COST nanoseconds of our CPU. Returns the next one's usual length, which goes by
 * the cheapest of the latest. A dear one may only have waited for a CPU that a virtual machine's
 * host had taken, and long turns would leave too few phases.
 */
uint64_t twins_usual_turn(struct twins *twins, uint64_t cost);

/* Ends the turn if it is over. Returns when to call again, or FOREVER. They must be switched on. */
uint64_t twins_take_turn(struct twins *twins);

/* Returns a random time that is about USUAL on average, and varies by more than that. */
uint64_t twins_random_time(uint64_t usual);
