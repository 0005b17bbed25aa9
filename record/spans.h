/*
 * Gives samples the labels of the innermost span that their thread was in.
 *
 * How long a span takes is known only at its end, so the tallies of a process that has spans are
 * held. Each thread's ended spans are taken in the order of their ends, which is inner before
 * outer, and each takes the held tallies of its time. Those that no open span could take have none.
 */
#pragma once

#include "perf/event.h"
#include "record/raw_profile.h"

struct spans;

struct spans *spans_create(void);
void spans_destroy(struct spans *spans);

/* Takes any event, for the processes that begin to note spans and for their ends. */
void spans_follow(struct spans *spans, const struct event *event);
void spans_end_process(struct spans *spans, int32_t pid);
bool spans_are_noted(const struct spans *spans, int32_t pid);

/* TID is as in the process's own PID namespace. The tally has been counted, and lacks a bucket. */
void spans_hold(struct spans *spans, int32_t pid, int32_t tid, uint64_t time,
                const struct tally *tally);

/*
 * All samples up to TIME have come. Adds to RAW the spans that have ended by then, of the thread
 * ONLY unless that is 0, and the tallies whose span is known. If IS_FINAL, or if too many are held,
 * an open span counts with the time that it has taken so far.
 */
void spans_settle(struct spans *spans, struct raw_profile *raw, uint64_t time, int32_t only,
                  bool is_final);

/* Drops the held tallies, whose raw profile is gone. */
void spans_restart(struct spans *spans);

/* Says what has been missed since the last call. */
void spans_add_notes(struct spans *spans, struct profile *profile);
