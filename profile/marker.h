/*
 * A profile keeps a bounded number of markers: the longest of each name, the names taking turns.
 * The others are summed by name and thread, so that counts and totals stay exact.
 */
#pragma once

#include "profile/profile.h"

/* It also bounds the sums: further ones go into one that is called "other". */
enum { MAX_MARKERS = 1000 };

#define MARKER_COLLECTION "collection"

/* Adds a marker, or a sum if it has a count. It copies the name. */
void marker_add(struct profile *profile, struct marker marker);

/* Call this after the last marker_add. It applies the bound, and puts them in order of start. */
void markers_settle(struct profile *profile);
