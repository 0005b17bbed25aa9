/* The frames by which a Lisp gets from its start to the program: the same above every stack. */
#pragma once

#include "profile/profile.h"

#define NAME_STARTUP "[start-up]"

/*
 * Returns, for each stack, whether all of its frames are such. They are the system's, do no work
 * that has a name, and lead to somebody's code or to an evaluator. So are those, whoever owns
 * them, that lead only to a form that is sampled from the REPL. The caller frees the array.
 */
bool *startup_of_stacks(const struct profile *profile);
