/* The filters that choose samples by how long their span took. A traced call is a span too. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/*
 * Keeps the spans that took longer than FROM nanoseconds and no longer than TO, with their samples.
 * Samples know only their span's class, so each limit goes to the nearest class's, with a note.
 */
MUST_CHECK struct error *slow_spans_keep(const struct profile *profile, uint64_t from, uint64_t to,
                                         struct profile **filtered);
