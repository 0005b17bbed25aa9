/* What a thread is doing with its elapsed time. */
#pragma once

#include "util/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum wait_kind {
    WAIT_RUNNING,
    WAIT_RUNNABLE, /* it could run, and has no CPU */
    WAIT_LOCK,
    WAIT_CONDITION,
    WAIT_JOIN,
    WAIT_SLEEP,
    WAIT_SOCKET,
    WAIT_PIPE,
    WAIT_FILE,
    WAIT_GC,
    WAIT_OTHER,
    WAIT_KINDS,
};

/* How the values of the label start. */
static const char *const wait_words[WAIT_KINDS] = {
    "running", "runnable", "lock", "condition", "join",  "sleep",
    "socket",  "pipe",     "file", "gc",        "other",
};

enum { WAIT_NAME_SIZE = 128 };

struct wait {
    enum wait_kind kind;
    uint64_t object;           /* a lock or a condition, as the Lisp points to it */
    char name[WAIT_NAME_SIZE]; /* of that; it may be cut */
    uint64_t futex;            /* the address on which threads wait for that */
    bool is_listening;         /* of a wait for sockets: each of them takes connections */
    /* Of a lock. The owner's ID is as in the process's own PID namespace, and 0 if not known. */
    int32_t owner;
    uint64_t owned_from, owned_to; /* the first and the last time at which it was seen to own it */
    bool is_brief;                 /* this wait also stands for others that were not seen */
};

typedef VECTOR(struct wait) wait_vector;
