/* run -e alloc. There is no kernel event for it: each Lisp samples itself, and we name the samples.
 */
#pragma once

#include "cli/launch/child.h"
#include "profile/profile.h"
#include "util/process.h"

struct allocation;

#define AUTO_ALLOCATION CLEANUP(allocation_destroy_indirect)

bool allocation_is_wanted(const struct arguments *arguments);

/* In place of launch_load. It refuses a command that cannot sample itself. */
MUST_CHECK struct error *allocation_create(const struct arguments *arguments, struct launch *launch,
                                           struct allocation **allocation);
void allocation_destroy_indirect(struct allocation **address);

/* Takes in samples until CHILD has ended or we are asked to. Returns NULL if no Lisp sent any. */
struct profile *allocation_record(struct allocation *allocation, struct child *child);

/* The Lisps that were sampled, and children that they are known to have forked. */
const pid_vector *allocation_processes(const struct allocation *allocation);

/* Appends those Lisps, and any of their forks, that still run. */
void allocation_survivors(const struct allocation *allocation, pid_vector *survivors);
