/*
 * Since Linux 6.19 a sample's user callchain may come later, in a record of its own, when the
 * thread returns to user mode. A cookie ties the two, and one chain serves all the samples of that
 * stay in the kernel. Such samples wait here, so they go on after events that are younger.
 */
#pragma once

#include "perf/event.h"
#include "util/hash.h"

/* Beyond this many bytes of waiting samples, all go on without their callers. */
enum { MAX_DEFERRED_SIZE = 64 << 20 };

/* A zeroed one is empty. */
struct deferred {
    struct word_map threads;
    size_t size;
};

void deferred_deinit(struct deferred *deferred);

/* Keeps a copy of EVENT, a sample with a cookie and no copy of its stack. */
MUST_CHECK struct error *deferred_hold(struct deferred *deferred, const struct event *event,
                                       const struct event_sink *sink);

/* Gives SINK the samples of TID that wait for COOKIE, with ADDRESSES, which may be changed. */
MUST_CHECK struct error *deferred_complete(struct deferred *deferred, int32_t tid, uint64_t cookie,
                                           uint64_t *addresses, size_t count,
                                           const struct event_sink *sink);

/* No chain will come for TID, or for any thread. The samples go on, marked as lacking callers. */
MUST_CHECK struct error *deferred_give_up(struct deferred *deferred, int32_t tid,
                                          const struct event_sink *sink);
MUST_CHECK struct error *deferred_give_up_all(struct deferred *deferred,
                                              const struct event_sink *sink);
