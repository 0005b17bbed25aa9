/* One period's profile, encoded, on its way to a disk or a server. */
#pragma once

#include "report/format.h"

struct parcel {
    uint64_t from, until; /* milliseconds since 1970 */
    char *bytes;
    size_t size;
    struct parcel *next; /* of a period in several parts */
};

MUST_CHECK struct error *parcel_create(const struct profile *profile, const struct format *format,
                                       const struct format_options *options,
                                       struct parcel **parcel);
/* Frees FIRST and the parts that follow it. */
void parcel_destroy(void *first);
