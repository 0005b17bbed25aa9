/* The summary's line about garbage collections. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Prints "12 collections, longest 85.1 ms (...), total 240 ms"; or nothing, if there were none. */
void collections_print(const struct profile *profile, FILE *out);
