#include "record/holders.h"

/* How far from the wait a sample may be that shows the lock. */
#define REACH SECOND

enum proof { PROOF_NONE, PROOF_OTHER_THREAD, PROOF_FRAME, PROOF_TIME };

void holders_note(struct holders *holders, const struct moment *moment)
{
    holders->moments[holders->count++ % KEPT_MOMENTS] = *moment;
}

static bool shows_lock(const struct moment *moment, uint64_t lock)
{
    for (size_t i = 0; i < MOST_LOCK_WORDS; i++)
        if (moment->locks[i] == lock)
            return true;
    return false;
}

/* A brief wait stands for many, so any thread's turn with the lock is as fair a draw as its own. */
static enum proof proof_of(const struct moment *moment, const struct wait *wait)
{
    bool is_owner = moment->tid == wait->owner;
    if (is_owner && moment->time >= wait->owned_from && moment->time <= wait->owned_to)
        return PROOF_TIME;
    if (moment->time + REACH < wait->owned_to || !shows_lock(moment, wait->object))
        return PROOF_NONE;
    return is_owner                         ? PROOF_FRAME
           : wait->is_brief || !wait->owner ? PROOF_OTHER_THREAD
                                            : PROOF_NONE;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

uint32_t holders_find(const struct holders *holders, int32_t pid, const struct wait *wait)
{
    const struct moment *best = NULL;
    enum proof best_proof = PROOF_NONE;
    for (size_t i = 1; i <= MIN(holders->count, KEPT_MOMENTS) && best_proof != PROOF_TIME; i++) {
        const struct moment *moment = &holders->moments[(holders->count - i) % KEPT_MOMENTS];
        enum proof proof = moment->pid == pid ? proof_of(moment, wait) : PROOF_NONE;
        if (proof > best_proof ||
            (best && proof == best_proof &&
             distance(moment->time, wait->owned_to) < distance(best->time, wait->owned_to))) {
            best = moment;
            best_proof = proof;
        }
    }
    return best ? best->stack : NO_INDEX;
}
