/* Puts the records of several CPUs in order of time. Equal times keep their order of arrival. */
#pragma once

#include "perf/record.h"

struct record_queue;

/* DECODER must outlive the queue. */
struct record_queue *record_queue_create(struct record_decoder *decoder);
void record_queue_destroy(struct record_queue *queue);

/* Keeps a copy of RECORD, whose SIZE is at most MAX_RECORD_SIZE. */
void record_queue_push(struct record_queue *queue, const void *record, size_t size);
/* Decodes and drops, oldest first, the records whose time is at most UNTIL. */
MUST_CHECK struct error *record_queue_flush(struct record_queue *queue, uint64_t until,
                                            const struct event_sink *sink);
/* The same for the oldest records, until the queue's size is at most SIZE. */
MUST_CHECK struct error *record_queue_shrink(struct record_queue *queue, size_t size,
                                             const struct event_sink *sink);
/* How many bytes of memory the waiting records hold; 0 if there are none. */
size_t record_queue_size(const struct record_queue *queue);
