/* The system call in which a thread is blocked, as /proc tells it. The thread is not disturbed. */
#pragma once

#include "util/listeners.h"
#include "util/wait.h"

#include <sys/types.h>

struct blocking {
    long number; /* -1 outside any call, as in a page fault */
    uint64_t arguments[6];
    uint64_t sp, pc;
};

enum blocking_state { THREAD_BLOCKED, THREAD_RUNNABLE, THREAD_GONE, THREAD_REFUSED };

/*
 * Fills BLOCKING if the thread is blocked. *DESCRIPTOR is -1 at first, and is then left open to
 * make later calls for that thread cheap; the caller closes it.
 */
enum blocking_state blocking_read(pid_t pid, pid_t tid, int *descriptor, struct blocking *blocking);

/*
 * What the call and its descriptors tell. A futex is WAIT_OTHER. If LISTENERS is NULL, only a call
 * that accepts a connection is known to listen.
 */
struct wait blocking_wait(pid_t pid, pid_t tid, const struct blocking *blocking,
                          struct listeners *listeners);

/* The address of the futex that the thread waits on; or 0. */
uint64_t blocking_futex(const struct blocking *blocking);
