/*
 * Stopping all threads of a process as a debugger does. No signal is sent, so its parent sees
 * nothing, and the kernel lets it go on when we end, however we do.
 */
#pragma once

#include "util/error.h"
#include "util/vector.h"

#include <signal.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_FROZEN_REGISTERS = 40 };

struct freeze {
    VECTOR(struct frozen_thread {
        pid_t tid;
        int signal;                               /* that it was about to get */
        uint64_t registers[MAX_FROZEN_REGISTERS]; /* in no stated order; the rest are 0 */
    })
    threads;
    sigset_t mask; /* ours, before */
};

/*
 * Fills in FREEZE. Call freeze_end after an error too. In between we cannot be suspended from the
 * terminal.
 */
MUST_CHECK struct error *freeze_begin(struct freeze *freeze, pid_t pid);
void freeze_end(struct freeze *freeze);
