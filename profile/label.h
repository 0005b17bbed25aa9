/*
 * Labels say more about samples than their stacks do: which thread's they are, for one. Filters,
 * grouping, the viewer and pprof work for any key. Sets are interned, so a tally holds one index.
 */
#pragma once

#include "profile/profile.h"
#include "util/wait.h"

/* In one profile, further texts of a key become LABEL_OTHER, and further keys are left out. */
enum { MAX_LABEL_VALUES = 1000, MAX_LABEL_KEYS = 16 };

#define LABEL_OTHER "other"
#define LABEL_WAIT "wait"
#define LABEL_HOLDER "holder"
#define LABEL_SOCKET "socket"
#define SOCKET_LISTENING "listening"
#define LABEL_SPAN "span"
#define LABEL_DURATION "duration"

#define LABEL_THREAD "thread"
#define LABEL_TYPE "type"

/* Returns SET with LABEL in place of any other of its key. It copies the strings. */
uint32_t label_add(struct profile *profile, uint32_t set, struct label label);

/* The same for LABEL_THREAD: NAME with each number, network address and port as "*". */
uint32_t label_add_thread(struct profile *profile, uint32_t set, const char *name);

/* Returns SET's label for KEY, which lives until the next is added; or NULL. */
const struct label *label_find(const struct profile *profile, uint32_t set, const char *key);

/* The kind of SET's wait; WAIT_KINDS if it has none. */
enum wait_kind label_wait(const struct profile *profile, uint32_t set);
