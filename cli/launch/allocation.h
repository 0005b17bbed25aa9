/* run -e alloc. There is no kernel event for it: the Lisp samples itself, and hands over a profile.
 */
#pragma once

#include "cli/launch/launch.h"
#include "profile/profile.h"

/* A zeroed one is not in use. */
struct allocation {
    char *path; /* of the file that the Lisp writes when it exits */
};

#define AUTO_ALLOCATION CLEANUP(allocation_deinit)

bool allocation_is_wanted(const struct arguments *arguments);

/* In place of launch_load. It refuses a command that cannot sample itself. */
MUST_CHECK struct error *allocation_load(struct allocation *allocation,
                                         const struct arguments *arguments, struct launch *launch);

/* Returns the profile of the command in ARGUMENTS, after it has ended. */
MUST_CHECK struct error *allocation_collect(const struct allocation *allocation,
                                            const struct arguments *arguments,
                                            struct profile **profile);

void allocation_deinit(struct allocation *allocation);
