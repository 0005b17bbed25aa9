/* Finding a function by what a programmer types: my-app:compute, MY-APP::COMPUTE or compute. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/*
 * Sets *NAME to the profile's own string for the one name that TYPED means. Several functions may
 * bear it (lambdas; static functions of two modules): compare their names with it by address.
 * An exact name wins; then come names that read the same, names that differ only in case, and
 * local functions and methods of that symbol.
 * If there are several it is an ERROR_USAGE that lists them. If there is none it is an ERROR_USAGE
 * whose `number` is ENOENT, which lists names that hold TYPED.
 */
MUST_CHECK struct error *lookup_function(const struct profile *profile, const char *typed,
                                         const char **name);

/* Returns the first few of NAMES as one line, for a message. The caller frees it. */
char *lookup_list(const char *const *names, size_t count);
