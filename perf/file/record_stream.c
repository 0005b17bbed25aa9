/*
 * With -z, perf writes the kernel's records as one zstd stream, which is cut into COMPRESSED
 * records at arbitrary places. Records of perf's own stand between those, uncompressed.
 */
#include "perf/file/record_stream.h"

#include "util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { HEADER_SIZE = 8, WINDOW_SIZE = 256 * 1024, LARGEST_LIKELY_TYPE = 255 };

/* The bytes that have been read or decompressed, and not yet used. */
struct window {
    size_t start, end;
    uint8_t bytes[WINDOW_SIZE];
};

struct record_stream {
    struct data_section section;
    uint64_t position; /* in the file, of the start of `stored` */
    struct window stored, expanded;
    ZSTD_DStream *zstd;
    ZSTD_inBuffer compressed; /* points into `stored` */
    bool may_expand_more;
    uint64_t compressed_total, expanded_total;
    struct error *error;
};

struct record_stream *record_stream_create(const struct data_section *section)
{
    struct record_stream *stream = allocate(1, sizeof *stream);
    stream->section = *section;
    stream->position = section->start;
    return stream;
}

void record_stream_destroy_indirect(struct record_stream **stream)
{
    if (!*stream)
        return;
    ZSTD_freeDStream((*stream)->zstd);
    error_destroy((*stream)->error);
    free(*stream);
}

struct error *record_stream_take_error(struct record_stream *stream)
{
    return TAKE(stream->error);
}

uint64_t record_stream_position(const struct record_stream *stream)
{
    return stream->position;
}

static size_t window_size(const struct window *window)
{
    return window->end - window->start;
}

static void window_make_room(struct window *window)
{
    memmove(window->bytes, window->bytes + window->start, window_size(window));
    window->end -= window->start;
    window->start = 0;
}

static struct error *damage(const struct record_stream *stream, const char *what)
{
    return error_create(ERROR_MALFORMED, "has %s at byte %s", what,
                        text_grouped(stream->position).text);
}

static struct error *cut(const struct record_stream *stream)
{
    return error_create(ERROR_MALFORMED,
                        "ends inside a record at byte %s (was perf record killed, or the file "
                        "cut short?)",
                        text_grouped(stream->section.end).text);
}

/* Takes the first record of WINDOW, if all of it is there. This is the reader's inner loop. */
__attribute__((always_inline)) static inline bool
take_record(struct record_stream *stream, struct window *window, struct stream_record *record)
{
    record->bytes = window->bytes + window->start;
    struct cursor cursor = cursor_over(record->bytes, window_size(window), stream->section.swapped);
    record->type = cursor_u32(&cursor);
    cursor_u16(&cursor);
    record->size = cursor_u16(&cursor);
    if (cursor.failed || record->size > window_size(window))
        return false;
    if (record->size < HEADER_SIZE) {
        stream->error = damage(stream, "a record that is smaller than its header");
        return false;
    }
    record->body = cursor_over(cursor.at, record->size - HEADER_SIZE, cursor.swapped);
    record->payload_start = record->payload_size = 0;
    window->start += record->size;
    return true;
}

/* Returns false at the end of the section, and on errors. */
static bool read_more(struct record_stream *stream)
{
    struct window *stored = &stream->stored;
    window_make_room(stored);
    uint64_t from = stream->position + stored->end;
    size_t wanted = MIN(WINDOW_SIZE - stored->end, stream->section.end - from);
    ssize_t got = TEMP_FAILURE_RETRY(
        pread(stream->section.descriptor, stored->bytes + stored->end, wanted, (off_t)from));
    if (got < 0)
        stream->error = error_system(errno, "cannot read");
    else
        stored->end += (size_t)got;
    return got > 0;
}

static void explain_end(struct record_stream *stream, uint32_t last_type)
{
    if (window_size(&stream->stored) && last_type > LARGEST_LIKELY_TYPE)
        stream->error = damage(stream, "something other than a record");
    else if (window_size(&stream->stored) || window_size(&stream->expanded))
        stream->error = cut(stream);
}

static bool next_stored(struct record_stream *stream, struct stream_record *record)
{
    while (!take_record(stream, &stream->stored, record)) {
        if (!stream->error && read_more(stream))
            continue;
        if (!stream->error)
            explain_end(stream, record->type);
        return false;
    }
    stream->position += record->size;
    return true;
}

/* Two kinds of record are followed by data that their size leaves out. */
static bool skip_payload(struct record_stream *stream, struct stream_record *record, uint64_t size)
{
    if (size > stream->section.end - stream->position) {
        stream->error = cut(stream);
        return false;
    }
    record->payload_start = stream->position;
    record->payload_size = size;
    stream->position += size;
    stream->stored.start += MIN(size, window_size(&stream->stored));
    return true;
}

static void begin_expanding(struct record_stream *stream, struct stream_record *record)
{
    struct cursor data = record->body;
    if (record->type == RECORD_COMPRESSED_PADDED)
        data = cursor_section(&record->body, cursor_u64(&record->body));
    if (data.failed)
        stream->error = damage(stream, "a compressed record of the wrong size");
    if (!stream->zstd && !(stream->zstd = ZSTD_createDStream()))
        memory_exhausted();
    stream->compressed = (ZSTD_inBuffer){data.at, data.left, 0};
    stream->may_expand_more = data.left;
}

static struct error *expansion_error(const struct record_stream *stream, size_t result)
{
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_memory_allocation:
        memory_exhausted();
    case ZSTD_error_frameParameter_windowTooLarge:
        return error_create(ERROR_LIMIT, "is compressed with a window above the limit of 128 MiB; "
                                         "perf record never does that");
    default:
        return damage(stream, "damaged compressed data that ends");
    }
}

static void expand_more(struct record_stream *stream)
{
    struct window *expanded = &stream->expanded;
    window_make_room(expanded);
    ZSTD_outBuffer out = {expanded->bytes, WINDOW_SIZE, expanded->end};
    size_t used_before = stream->compressed.pos;
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->compressed);
    if (ZSTD_isError(result)) {
        stream->error = expansion_error(stream, result);
        return;
    }
    stream->compressed_total += stream->compressed.pos - used_before;
    stream->expanded_total += out.pos - expanded->end;
    expanded->end = out.pos;
    stream->may_expand_more =
        stream->compressed.pos < stream->compressed.size || out.pos == out.size;
    if (stream->expanded_total > EXPANSION_ALLOWANCE + MAX_EXPANSION * stream->compressed_total)
        stream->error = error_create(ERROR_LIMIT,
                                     "expands to more than the limit of %s times its compressed "
                                     "size; if it is sound, record it without -z",
                                     text_grouped(MAX_EXPANSION).text);
}

bool record_stream_next(struct record_stream *stream, struct stream_record *record)
{
    while (!stream->error) {
        if (stream->zstd && take_record(stream, &stream->expanded, record))
            return true;
        if (stream->error)
            break;
        if (stream->may_expand_more) {
            expand_more(stream);
            continue;
        }
        if (!next_stored(stream, record))
            break;
        if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED_PADDED)
            begin_expanding(stream, record);
        else if (record->type == RECORD_TRACING_DATA)
            return skip_payload(stream, record, cursor_u32(&record->body));
        else if (record->type == RECORD_AUXTRACE)
            return skip_payload(stream, record, cursor_u64(&record->body));
        else
            return true;
    }
    return false;
}
