/* Sampling the Lisp, through a child that runs `lisp-perf attach`. A zeroed sampling is off. */
#pragma once

#include "cli/mcp/lisp.h"
#include "cli/mcp/subcommand.h"

struct sampling {
    struct subcommand attach;
    struct profile *profile; /* what has been collected; or NULL */
    const char *command;
    uint64_t max_samples;
    uint32_t frequency;
    bool is_wall;
};

/* Drops the earlier samples. When it returns, the Lisp is being sampled. */
MUST_CHECK struct error *sampling_start(struct sampling *sampling, struct client *client,
                                        struct lisp *lisp, uint64_t max_samples, uint32_t frequency,
                                        bool is_wall);

/* These bring `profile` up to date. The second lets sampling go on, if it is on. */
MUST_CHECK struct error *sampling_stop(struct sampling *sampling, struct client *client);
MUST_CHECK struct error *sampling_collect(struct sampling *sampling, struct client *client,
                                          struct lisp *lisp);

uint64_t sampling_count(const struct sampling *sampling);

/* Stops, and drops the samples. */
void sampling_deinit(struct sampling *sampling);
