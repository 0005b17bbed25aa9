/* Writing perf's records and files in either byte order, and collecting the events that come back.
 */
#pragma once

#include "perf/event.h"
#include "util/arena.h"
#include "util/buffer.h"
#include "util/vector.h"

#include <linux/perf_event.h>

struct writer {
    struct buffer out;
    bool swapped;
    size_t record_start;
};

#define AUTO_WRITER CLEANUP(writer_deinit)
void writer_deinit(struct writer *writer);

void put_number(struct writer *writer, uint64_t value, size_t size);
void put_word_array(struct writer *writer, const uint64_t *words, size_t count);
#define put_words(writer, ...)                                                                     \
    put_word_array(writer, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)
void put_pair(struct writer *writer, uint32_t first, uint32_t second);
/* With a NUL byte, and padded to a whole number of words. */
void put_text(struct writer *writer, const char *text);
/* SIZE may be that of an older or a newer kernel. */
void put_attr(struct writer *writer, const struct perf_event_attr *attr, size_t size);

void begin_record(struct writer *writer, uint32_t type, uint16_t misc);
void end_record(struct writer *writer);

/* The records below are for this counter: IDENTIFIER, IP, TID and TIME, with sample_id_all. */
extern const struct perf_event_attr plain_attr;
enum { PLAIN_ID = 7, PLAIN_PID = 100, PLAIN_TID = 101 };
void put_plain_sample(struct writer *writer, uint64_t time, uint64_t address);
void put_plain_mapping(struct writer *writer, uint64_t time, const char *path);
/* Adds the trailer, and ends the record. */
void end_plain_record(struct writer *writer, uint64_t time);

/* Deep copies of events. */
struct collection {
    VECTOR(struct event) events;
    struct arena arena;
};

#define AUTO_COLLECTION CLEANUP(collection_deinit)
void collection_deinit(struct collection *collection);
struct event_sink collection_sink(struct collection *collection);
