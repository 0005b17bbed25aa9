/* What the functions of a profile of elapsed time wait for, and who holds their locks. */
#pragma once

#include "analysis/own_time.h"
#include "util/wait.h"

struct waiter {
    uint32_t unit;
    const char *wait; /* the label's value */
    enum wait_kind kind;
    struct amount amount;
    uint32_t holder;    /* the unit that held the lock longest; NO_INDEX if none is known */
    bool shares_holder; /* others held it for a notable part of the wait */
};

struct waiting {
    /* The heaviest first. `busy` has the time on a CPU too. */
    VECTOR(struct waiter) busy, idle;
    struct amount by_kind[WAIT_KINDS]; /* of the busy ones */
    struct amount idle_total;
};

#define AUTO_WAITING CLEANUP(waiting_deinit)

/* It is empty if the samples have no waits. */
struct waiting waiting_of(const struct profile *profile, const struct own_time *own);
void waiting_deinit(struct waiting *waiting);
