/* The runtime hands out pages that it has never touched, so Lisp code takes their page faults. */
#pragma once

#include "profile/profile.h"

/* Returns, for each stack, whether it is within such a fault. The caller frees it. */
bool *new_pages_of_stacks(const struct profile *profile);
