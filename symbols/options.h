/* What a symbolizer is told of where its samples come from. */
#pragma once

#include "symbols/jit/lives.h"
#include "symbols/lisp.h"

/* The strings must outlive the symbolizer. */
struct symbolizer_options {
    const struct lisp_list *lisps;
    enum machine machine;
    bool is_live;              /* the processes are running here and now */
    bool is_monotonic;         /* event times are on CLOCK_MONOTONIC, like the journals' */
    bool is_other_machine;     /* recorded under another kernel */
    uint64_t recorded_at;      /* nanoseconds since 1970 at the end of a recording; 0 if unknown */
    const char *map;           /* a perf map or jitdump to use instead of those found; or NULL */
    const char *symfs;         /* a folder that stands for the recorded machine's root; or NULL */
    const char *journal;       /* where a live process keeps its journal, if not in /tmp; or NULL */
    const struct lives *lives; /* of a recording; or NULL */
};
