/* Whose code each function is, what it counts as, and what people call it. */
#pragma once

#include "profile/profile.h"

/*
 * Sets each function's `owner`, `library`, `holder` and short names, from its role and its source.
 * OWN, which ends with NULL or is NULL, lists the user's packages as they were typed; all other
 * code is then a library's or the system's. Those that PROFILE lacks get a note.
 */
void owners_assign(struct profile *profile, const char *const *own);

#define OWNER_NAME_USER "your code"
#define OWNER_NAME_SYSTEM "the system"

/* What the owner of FUNCTION is called: a library's name, or one of those. */
const char *owner_name(const struct function *function);
