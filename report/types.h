/* The summary's line about what was allocated. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Prints "By type: CONS 40%, ..."; or nothing, unless the event is alloc and samples have types. */
void types_print(const struct profile *profile, FILE *out);
