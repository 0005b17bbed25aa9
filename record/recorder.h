/* A live recording: joins the sampler to the pipeline, and keeps to the RECORD options. */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"

#include <sys/types.h>

/* -F, -e, --delay and --duration. A command may also have --max-samples and --journal. */
extern const struct option_group record_options;

struct recorder_target {
    pid_t pid;
    bool is_launched; /* it is our child, and waits to exec; otherwise it is already running */
    bool has_agent;   /* it was launched so as to load our agent */
    bool is_endless;  /* it may be recorded for weeks, so memory matters more than detail */
};

struct recorder;

#define AUTO_RECORDER CLEANUP(recorder_destroy_indirect)

/* Finds mistakes in the RECORD options without touching any process. */
MUST_CHECK struct error *recorder_check(const struct arguments *arguments);

/* Sampling starts at once, or after --delay. This raises our limits, so fork first. */
MUST_CHECK struct error *recorder_create(const struct arguments *arguments,
                                         const struct recorder_target *target,
                                         struct recorder **recorder);
void recorder_destroy_indirect(struct recorder **address);

/*
 * Waits for at most about 10 ms, and takes in what was sampled. It must be called without long
 * pauses, or samples are lost. Returns whether WAKE, a descriptor or -1, can be read.
 */
bool recorder_step(struct recorder *recorder, int wake);

/* Whether --duration or --max-samples has been reached, or the process has ended. */
bool recorder_is_done(const struct recorder *recorder);

/* The samples in the profile being made. */
uint64_t recorder_samples(const struct recorder *recorder);

/* Ends the sampling for good, and takes in the last samples. */
void recorder_stop(struct recorder *recorder);

/* Returns the profile since the previous call, which the caller owns. Sampling may go on. */
struct profile *recorder_take_profile(struct recorder *recorder);

/* The processes that were forked from a launched target. Returns 0 after the last. */
pid_t recorder_descendant(const struct recorder *recorder, size_t index);
