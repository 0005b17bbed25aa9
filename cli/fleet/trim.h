/* Trims a period to what Pyroscope keeps, so that the server has nothing to cut or to refuse. */
#pragma once

#include "analysis/format_options.h"

/* Each group of threads makes two series, of the 5,000 that all of a tenant's services share. */
enum { MOST_GROUPS = 100 };

/* The values of the label "thread" that the server still has series for. It starts as zeros. */
struct live_groups {
    struct live_group {
        uint64_t hash;
        uint64_t until; /* milliseconds since 1970 */
    } items[MOST_GROUPS];
};

/*
 * Returns a profile, which the caller owns, with the same totals and the same time in each
 * function itself. It has one tally for each stack of lines and group of threads, and no other
 * label. The groups that GROUPS has no room for are LABEL_OTHER.
 */
struct profile *trim_profile(const struct profile *profile, const struct format_options *options,
                             struct live_groups *groups);
