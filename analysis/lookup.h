/* Finding a function by what a programmer types: my-app:compute, MY-APP::COMPUTE or compute. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/*
 * Sets MARKS, by function, for all that TYPED means: the functions of one name, and what they hold.
 * So a generic function stands for its methods, and FILE:LINE for the code of that top-level form.
 * An exact name wins; then come short names, names that read the same, names that differ only in
 * case, and local functions of that symbol.
 * If there are several it is an ERROR_USAGE that lists them. If there is none it is an ERROR_USAGE
 * whose `number` is ENOENT, which lists names that hold TYPED.
 */
MUST_CHECK struct error *lookup_functions(const struct profile *profile, const char *typed,
                                          bool *marks);

/* Sets MARKS for the functions of the package TYPED. It is an ERROR_USAGE if there are none. */
MUST_CHECK struct error *lookup_package(const struct profile *profile, const char *typed,
                                        bool *marks);

/* Returns the first few of NAMES as one line, for a message. The caller frees it. */
char *lookup_list(const char *const *names, size_t count);
