/* The records of a perf.data file's data section, one at a time, with compression undone. */
#pragma once

#include "util/cursor.h"
#include "util/error.h"

/* The records that perf adds to the kernel's, as far as they matter to us. */
enum {
    RECORD_FIRST_OF_PERF = 64,
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_PADDED = 83,
};

/* Compressed records may expand to this many bytes, plus this many for each of their own. */
enum { EXPANSION_ALLOWANCE = 64 << 20, MAX_EXPANSION = 8192 };

struct data_section {
    int descriptor;
    uint64_t start, end; /* within the file */
    bool swapped;
};

struct stream_record {
    const void *bytes; /* from the header on; they live until the next record is read */
    size_t size;
    uint32_t type;
    struct cursor body;
    uint64_t payload_start, payload_size; /* in the file: what follows it, and is not in its size */
};

struct record_stream;

#define AUTO_RECORD_STREAM CLEANUP(record_stream_destroy_indirect)

struct record_stream *record_stream_create(const struct data_section *section);
void record_stream_destroy_indirect(struct record_stream **stream);

/* Returns false after the last whole record. */
bool record_stream_next(struct record_stream *stream, struct stream_record *record);
/* Why the records ended early, if they did. ERROR_MALFORMED means that the rest is cut or damaged.
 */
MUST_CHECK struct error *record_stream_take_error(struct record_stream *stream);
/* How far into the file the stream has come. */
uint64_t record_stream_position(const struct record_stream *stream);
