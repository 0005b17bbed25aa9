/* A thread that does jobs in order, behind a bounded queue. Giving it a job never waits. */
#pragma once

#include "util/error.h"

#include <stdbool.h>
#include <stdint.h>

struct worker_options {
    size_t most_jobs, most_bytes; /* in the queue; the newest job is kept whatever its size */
    void (*run)(void *context, void *job);
    void (*destroy)(void *job); /* after `run`, or in place of it */
    void *context;
};

struct worker;

/* The thread receives no signals. */
MUST_CHECK struct error *worker_create(const struct worker_options *options,
                                       struct worker **worker);

/* Takes JOB over. Returns how many of the oldest jobs were dropped to make room. */
size_t worker_give(struct worker *worker, void *job, size_t bytes);

/* For `run`: sleeps for DURATION. Returns false, at once, when the worker is to finish. */
bool worker_rest(struct worker *worker, uint64_t duration);

/* Waits until the queued jobs have run, and frees WORKER, which may be NULL. */
void worker_finish(struct worker *worker);
