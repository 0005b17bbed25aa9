/* An input format. Each is one file that defines its row; cli/input.c lists the rows. */
#pragma once

#include "profile/profile.h"
#include "report/read/stream.h"

enum { RECOGNIZED_SIZE = 1 << 16 };

struct read_options {
    bool is_inclusive; /* each count of folded stacks holds those of its callees too */
};

struct reader {
    /* START is at least RECOGNIZED_SIZE bytes of the input, or all of it. A NUL byte follows. */
    bool (*recognizes)(const char *start, size_t size);
    /* It takes any bytes. On failure *PROFILE is left alone. */
    struct error *(*read)(struct stream *stream, const struct read_options *options,
                          struct profile **profile);
};

extern const struct reader reader_folded, reader_perf_script, reader_pprof, reader_speedscope;
