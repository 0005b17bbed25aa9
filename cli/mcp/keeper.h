/* A process that ends the Lisp and removes its agent's files, also if we are killed. */
#pragma once

#include "util/error.h"

#include <sys/types.h>

struct keeper {
    pid_t pid;    /* 0 when there is none */
    int lifeline; /* the keeper acts when this is closed */
};

/* LISP is our child, which leads a process group, and is not reaped while the keeper lives. */
MUST_CHECK struct error *keeper_start(struct keeper *keeper, pid_t lisp);

/* Lets the keeper act, and waits for it. */
void keeper_release(struct keeper *keeper);
