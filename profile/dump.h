/* What each thread of a process is doing at one moment. */
#pragma once

#include "profile/profile.h"
#include "util/wait.h"

/* Its texts are those of the dump's profile. */
struct dumped_thread {
    int32_t tid;
    const char *name;
    uint32_t stack; /* NO_INDEX if it could not be read */
    enum wait_kind kind;
    const char *wait; /* as the label's value */
    const char *lock; /* the name of the one that it waits for; or NULL */
    uint32_t owner;   /* of that lock: an index of the threads, or NO_INDEX */
    bool is_owner_gone;
    VECTOR(const char *) holds;
    const char *span;      /* or NULL */
    enum role debugger;    /* ROLE_DEBUGGER or ROLE_MONITOR if it sits in one; or ROLE_NONE */
    const char *condition; /* the type of that which it sits there for; or NULL */
};

struct dump {
    int32_t pid;
    struct profile *profile; /* with a sample of each thread */
    VECTOR(struct dumped_thread) threads;
    /* A thread of each cycle of waits for locks. `owner` leads round it. */
    VECTOR(uint32_t) deadlocks;
};

void dump_deinit(struct dump *dump);
