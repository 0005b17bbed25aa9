/* A profile's samples in order of thread and time, as far as its buckets tell the time. */
#pragma once

#include "analysis/call_tree.h"

/* The samples of one thread, in one bucket, that end in one node of the tree. */
struct slice {
    uint32_t thread, bucket, node;
    struct amount amount;
};

struct timeline {
    struct call_tree *tree;
    VECTOR(struct slice) slices; /* by thread, then bucket, then node */
};

#define AUTO_TIMELINE CLEANUP(timeline_deinit)

struct timeline timeline_create(const struct profile *profile,
                                const struct format_options *options);
void timeline_deinit(struct timeline *timeline);

/* Returns the index after the last slice of the thread that slice FIRST belongs to. */
size_t timeline_thread_end(const struct timeline *timeline, size_t first);
