/* The one decoder of the kernel's perf records, for rings and for files. */
#pragma once

#include "perf/event.h"

#include <linux/perf_event.h>

/* A record's size is a 16-bit number. */
enum { MAX_RECORD_SIZE = UINT16_MAX };

/* Newer than some of the kernel headers that we build with. */
enum { MISC_MAPPING_HAS_BUILD_ID = 1 << 14 };

/* Knows the source's counters, and which of them wrote each record. */
struct record_decoder;

/* SWAPPED: the records are not in our byte order. MACHINE tells how registers are numbered. */
struct record_decoder *record_decoder_create(bool swapped, enum machine machine);
void record_decoder_destroy(struct record_decoder *decoder);

/*
 * Declares that records with one of IDS are laid out as ATTR says (in our byte order), and belong
 * to COUNTER. Several declarations may share a counter.
 */
void record_decoder_declare(struct record_decoder *decoder, const struct perf_event_attr *attr,
                            const uint64_t *ids, size_t id_count, uint32_t counter);

/*
 * A group's leader may take all the samples, and read the other members' counts each time. From now
 * on, such a sample is also given as one of COUNTER, whose period is the growth of that count.
 * COUNTER may be ALL_MEMBERS. A member that takes samples of its own is not followed.
 */
#define ALL_MEMBERS (UINT32_MAX - 1)
void record_decoder_follow_member(struct record_decoder *decoder, uint32_t counter);

/* The samples of COUNTER are the waits of perf record --off-cpu. */
void record_decoder_expect_waits(struct record_decoder *decoder, uint32_t counter);

/* perf sums up waits when it stops, and gives the sums times from this one on. */
#define TIME_OF_SUMS (UINT64_MAX << 32)

/* After the last record: gives SINK the samples that still wait for their callchains. */
MUST_CHECK struct error *record_decoder_finish(struct record_decoder *decoder,
                                               const struct event_sink *sink);

/* How many records gave no event because they were too short or named an undeclared ID. */
uint64_t record_decoder_rejected(const struct record_decoder *decoder);

/* Below, BYTES and SIZE are one record, from its header on. */

/* Returns the record's time; 0 if it has none. */
uint64_t record_time(const struct record_decoder *decoder, const void *bytes, size_t size);

/* Returns the counter that wrote the record, or UINT32_MAX if it is not known. */
uint32_t record_counter(const struct record_decoder *decoder, const void *bytes, size_t size);

/*
 * Copies the record to TO, which has room for SIZE bytes, without the unused part of its stack
 * dump. Returns the size of the copy, which is only good for record_decode.
 */
size_t record_copy(const struct record_decoder *decoder, const void *bytes, size_t size, void *to);

/* Gives SINK the events of the record: none if we have no use for it. Only SINK's errors come back.
 */
MUST_CHECK struct error *record_decode(struct record_decoder *decoder, const void *bytes,
                                       size_t size, const struct event_sink *sink);
