/* Turns events into a profile: follows processes, unwinds and names each sample, and tallies it. */
#pragma once

#include "perf/event.h"
#include "perf/live/sleeping_stack.h"
#include "profile/profile.h"
#include "record/thread_table.h"
#include "symbols/symbolizer.h"

struct pipeline_options {
    struct symbolizer_options symbols;
    int32_t launched_pid;    /* if its agent starts, the samples until then are left out; or 0 */
    uint64_t max_samples;    /* later ones are left out; 0 for no limit */
    bool is_frugal;          /* see naming_options */
    uint32_t counter;        /* the one that is shown */
    bool keeps_all_counters; /* else the samples of the others are only counted */
    bool keeps_helpers;      /* the sleep of a Lisp's housekeeping threads counts too */
    const struct thread_selection *selection; /* may be NULL */
};

struct pipeline;

#define AUTO_PIPELINE CLEANUP(pipeline_destroy_indirect)

MUST_CHECK struct error *pipeline_create(const struct pipeline_options *options,
                                         struct pipeline **pipeline);
void pipeline_destroy_indirect(struct pipeline **address);

/* Declares the next counter, before its first event. Counters are numbered from 0. */
void pipeline_add_counter(struct pipeline *pipeline, const char *name, enum weight_unit unit);

/*
 * TIME, on the events' clock, is when the profile being made began. LENGTH is how long it will
 * last, which saves widening its buckets step by step; or 0 if that is not known.
 */
void pipeline_start_timeline(struct pipeline *pipeline, uint64_t time, uint64_t length);

/* Collections that begin after TIME are left out. */
void pipeline_end_timeline(struct pipeline *pipeline, uint64_t time);

struct event_sink pipeline_sink(struct pipeline *pipeline);

/* Counts COUNT samples of PERIOD that no sample stands for, in PID or its descendants by TIME. */
void pipeline_add_short_threads(struct pipeline *pipeline, int32_t pid, uint64_t time,
                                uint64_t count, uint64_t period);

/* For a live run: all samples up to TIME have come. It reads the spans, so call it often. */
void pipeline_advance(struct pipeline *pipeline, uint64_t time);

/* What is known of the stacks of a live thread. SP is its stack pointer, or 0. */
struct stack_places pipeline_stack_places(struct pipeline *pipeline, int32_t pid, int32_t tid,
                                          uint64_t sp);

struct symbolizer *pipeline_symbolizer(struct pipeline *pipeline);
struct process_names *pipeline_names(struct pipeline *pipeline, int32_t pid);

/* Whether a sample of LOCK's owner, in this interval, had it in the frame of a WITH-MUTEX. */
bool pipeline_saw_held(const struct pipeline *pipeline, int32_t pid, const struct wait *lock);

/* Whether a collection has interrupted the thread of a sample. The sample is not counted. */
bool pipeline_is_interrupted(struct pipeline *pipeline, const struct event *event);

/* What the samples since the last call to pipeline_progress would have needed, and totals. */
struct pipeline_progress {
    bool wants_more_stack;
    size_t stack_used;
    uint64_t samples;       /* in the profile being made */
    uint64_t agent_started; /* the time before which samples were left out; or 0 */
};

struct pipeline_progress pipeline_progress(struct pipeline *pipeline);

/*
 * Returns the profile of the events so far, which the caller owns, with notes on what could not be
 * named. Later events go into a new one.
 */
struct profile *pipeline_take_interval(struct pipeline *pipeline);
/* The same, when no more events will come. It may wait for debug files: see debug_server.h. */
struct profile *pipeline_take_profile(struct pipeline *pipeline);
