/*
 * The memory in which a process notes its spans; lisp/agent/sbcl-spans.lisp is the other side.
 *
 * It is a memfd, which the process maps once as code so that the kernel tells us of it. We map it
 * too, so its last spans can be read after it has ended. A thread that is in a span has a lane of
 * it, with a stack of its open spans and a ring of those that have ended. All of it is the
 * program's to spoil.
 */
#pragma once

#include "perf/event.h"

enum { SPAN_NAME_BYTES = 232 };

struct logged_span {
    int32_t tid;         /* as in the process's own PID namespace */
    uint32_t depth;      /* 0 for an outermost one */
    uint64_t start, end; /* the end is FOREVER while it is open */
    const char *name;    /* lives during the visit; NULL stands for any number that were missed */
};

struct span_log;

bool span_log_is_announced(const struct mapping_event *mapping);
/* Returns NULL if it cannot be had. */
struct span_log *span_log_open(pid_t pid, const struct mapping_event *mapping);
void span_log_close(struct span_log *log);
bool span_log_is(const struct span_log *log, const struct mapping_event *mapping);

/*
 * Visits the spans that are open, and those that have ended since the last call. One that ends
 * meanwhile may come as both. Returns how many have been missed since the first call.
 */
uint64_t span_log_read(struct span_log *log,
                       void (*visit)(void *context, const struct logged_span *span), void *context);
