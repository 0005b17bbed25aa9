/* -e alloc. There is no kernel event for it: each Lisp samples itself, and we name the samples. */
#pragma once

#include "cli/launch/launch.h"
#include "profile/profile.h"
#include "util/process.h"

struct allocation;

#define AUTO_ALLOCATION CLEANUP(allocation_destroy_indirect)

bool allocation_is_wanted(const struct arguments *arguments);

MUST_CHECK struct error *allocation_create(const struct arguments *arguments,
                                           struct allocation **allocation);
void allocation_destroy_indirect(struct allocation **address);

/* In place of launch_load. It refuses a command that cannot sample itself. */
MUST_CHECK struct error *allocation_load(struct allocation *allocation, struct launch *launch);

/* The System V shared memory to which a Lisp is to send. */
int allocation_segment(const struct allocation *allocation);

/* Waits a little, and takes in what was sent. Returns whether the descriptor WAKE can be read. */
bool allocation_step(struct allocation *allocation, int wake);

/* Ends the sampling. COMMAND is what was profiled. Returns NULL if no Lisp has come. */
struct profile *allocation_take_profile(struct allocation *allocation, const char *command);

/* The Lisps that were sampled, and children that they are known to have forked. */
const pid_vector *allocation_processes(const struct allocation *allocation);

/* Appends those Lisps, and any of their forks, that still run. */
void allocation_survivors(const struct allocation *allocation, pid_vector *survivors);
