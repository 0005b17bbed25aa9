/* Telling, from the outside, whether a program may start a Lisp and whether it is safe to follow.
 */
#pragma once

#include <stdbool.h>

/* Whether the file is set-user-ID or set-group-ID, or has capabilities. ptrace would void those. */
bool wrapper_is_privileged(const char *path);

/* If the ELF file at PATH must not or need not be followed, returns why, as "it ..."; else NULL. */
const char *wrapper_obstacle(const char *path);

/* The commonest of those reasons. */
extern const char wrapper_starts_nothing[];

/* Whether WORDS, the command line of a Lisp, run a tool that will exec another program. */
bool wrapper_is_in_lisp(char *const *words);

/* Whether NAME stands as a word in one of WORDS, or in SCRIPT unless that is NULL. */
bool wrapper_mentions(char *const *words, const char *script, const char *name);
