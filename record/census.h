/* The census of a live Lisp's heap, as a profile whose weight is bytes and whose count is objects.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/heap/census.h"

#include <sys/types.h>

MUST_CHECK struct error *census_record(pid_t pid, const struct census_options *options,
                                       struct profile **profile);

/* A stack is a root, the types that hold an object, and its own type. */
struct profile *census_profile(const struct census *census, pid_t pid);
