/*
 * What a lock's owner was doing while another thread waited for it.
 *
 * The owner's ID is read from the lock, but its stack comes only with its samples, and the nearest
 * may be from outside a short critical section. So a sample counts only if it provably held the
 * lock: it lies between two looks that found that owner, or the frame of its WITH-MUTEX has the
 * lock.
 */
#pragma once

#include "symbols/unwind/walk.h"
#include "util/wait.h"

enum { KEPT_MOMENTS = 1024 };

/* A zeroed one is empty. */
struct holders {
    size_t count;
    struct moment {
        uint64_t time;
        int32_t pid, tid; /* the second as in the process's own PID namespace */
        uint32_t stack;
        uint64_t locks[MOST_LOCK_WORDS];
    } moments[KEPT_MOMENTS];
};

void holders_note(struct holders *holders, const struct moment *moment);

/* Returns the stack of the owner in WAIT, which is of a thread of PID; or NO_INDEX. */
uint32_t holders_find(const struct holders *holders, int32_t pid, const struct wait *wait);
