/*
 * Which samples of elapsed time are of threads that wait for work. Outside spans, those are:
 *
 *   - a wait with no frame of the user's, or for a connection, a form at the REPL or another thread
 *   - a wait on a condition, unless it is in a handler: code that a library calls from deep within
 *   - a stop for the collector in one of those places
 *   - all of a thread that does nothing but wait in its outermost function
 *
 * A wait for a lock never is. If these rules leave hardly anything, the last is dropped; then
 * libraries stand in for the user; and in the end nothing is idle.
 */
#pragma once

#include "profile/profile.h"

/* Returns a flag for each of the shown event's tallies, or NULL if none is idle. Needs owners. */
bool *idle_of_tallies(const struct profile *profile);
