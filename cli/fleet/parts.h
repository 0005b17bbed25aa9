/* Encodes a period as the requests that Pyroscope takes with its default limits. */
#pragma once

#include "cli/fleet/parcel.h"
#include "cli/fleet/trim.h"

/* What earlier periods have left on the server. It starts as zeros. */
struct parts_history {
    struct live_groups groups;
    uint64_t last_time; /* of a part, in milliseconds since 1970 */
};

/* *FIRST leads to the other parts. Each is pprof with a time of its own, and they add up. */
MUST_CHECK struct error *parts_create(const struct profile *profile,
                                      const struct format_options *options,
                                      struct parts_history *history, struct parcel **first);

/* The size that the server counts, which is that of the unpacked bytes. */
size_t part_size(const struct parcel *part);
