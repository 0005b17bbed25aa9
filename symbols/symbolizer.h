/* From process, address and time to a location. It is told of events in order of time. */
#pragma once

#include "symbols/location.h"
#include "symbols/process_names.h"

struct symbolizer;

/* A process from its fork or exec to its next exec or its end. It lives until `forget`. */
struct known_process;

MUST_CHECK struct error *symbolizer_create(const struct symbolizer_options *options,
                                           struct symbolizer **symbolizer);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* REQUEST describes an executable mapping; its `live_pid` is filled in here. */
void symbolizer_map(struct symbolizer *symbolizer, pid_t pid, uint64_t time,
                    const struct module_request *request);
void symbolizer_fork(struct symbolizer *symbolizer, pid_t pid, pid_t parent, uint64_t time);
void symbolizer_exec(struct symbolizer *symbolizer, pid_t pid, uint64_t time);
/* The last thread of PID has ended. */
void symbolizer_exit(struct symbolizer *symbolizer, pid_t pid);

/* Returns what PID is running now. */
struct known_process *symbolizer_process(struct symbolizer *symbolizer, pid_t pid);

/* Locations live until `forget`. IS_RETURN: ADDRESS is a return address. */
const struct location *known_process_locate(struct known_process *process, uint64_t address,
                                            uint64_t time, bool is_return);
/* Returns a number that stays the same only while PROCESS's addresses mean what they meant. */
uint64_t known_process_generation(struct known_process *process, uint64_t time);
const struct location *symbolizer_locate_kernel(struct symbolizer *symbolizer, uint64_t address,
                                                bool is_return);
/* A location that stands for a frame of which nothing is known. */
const struct location *symbolizer_nowhere(struct symbolizer *symbolizer);
const struct location_table *symbolizer_locations(const struct symbolizer *symbolizer);

/*
 * Takes note, once, of the journals that a live PROCESS has mapped by now, before the events tell
 * of them. It may have exec'd since, so the samples from before that agent started are not to be
 * kept.
 */
void known_process_look_ahead(struct known_process *process);

/* The sources of PROCESS's Lisp names. */
struct process_names *known_process_names(struct known_process *process);

/* Returns NULL unless PROCESS is known to have a second stack. */
const struct second_stack_layout *known_process_second_stack(struct known_process *process);

/* What the unwinder remembers of a thread from one sample to the next. It starts out zeroed. */
struct thread_memo {
    uint64_t seen;                 /* the time of its last sample */
    uint64_t caller, called_after; /* of the foreign call that it was in then; 0 if in none */
};

/* The result lives until `forget`. */
struct thread_memo *known_process_memo(struct known_process *process, int32_t tid);

/* For a live run: takes in what the sources have to add. */
void symbolizer_refresh(struct symbolizer *symbolizer);
/* Samples after this time should wait for a later refresh. */
uint64_t symbolizer_horizon(const struct symbolizer *symbolizer);

/* The garbage collections that the refreshes have found. The caller takes out those that it uses.
 */
collection_vector *symbolizer_collections(struct symbolizer *symbolizer);

/* The next refresh should come within this many nanoseconds. */
uint64_t symbolizer_patience(const struct symbolizer *symbolizer);
/* If a running process has a second stack, returns its layout; else NULL. */
const struct second_stack_layout *symbolizer_second_stack(const struct symbolizer *symbolizer);

/* Calls TELL with each thing that the user should know about missing names. */
void symbolizer_warn(struct symbolizer *symbolizer, void (*tell)(void *context, const char *text),
                     void *context);

/* Drops all locations, ended processes, and what the sources know of times before TIME. */
void symbolizer_forget(struct symbolizer *symbolizer, uint64_t time);
