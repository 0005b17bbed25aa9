/* Joins what -e wall adds to a recorder: the lookout, the accounts of time, and the Lisp's heap. */
#pragma once

#include "perf/live/sampler.h"
#include "record/pipeline.h"

struct wall_watch;

/* PIPELINE gets the samples of elapsed time. Call wall_watch_begin before any of the rest. */
struct wall_watch *wall_watch_create(struct pipeline *pipeline, uint32_t frequency);
void wall_watch_destroy(struct wall_watch *watch);

/* For the sampler's options, and for its events. */
struct event_sink wall_watch_glimpse(struct wall_watch *watch);
struct event_sink wall_watch_sink(struct wall_watch *watch);

void wall_watch_begin(struct wall_watch *watch, struct sampler *sampler);

/* Like sampler_wait, and meanwhile it makes the rounds that fall due. */
bool wall_watch_wait(struct wall_watch *watch, int wake, uint64_t usual, uint64_t longest);

/* As in perf/live/wall.h. */
void wall_watch_set_span(struct wall_watch *watch, uint64_t start, uint64_t end);
void wall_watch_advance(struct wall_watch *watch, uint64_t time, bool is_final);

/* Says why time has no stack, where much has none. */
void wall_watch_add_notes(struct wall_watch *watch, struct profile *profile);
