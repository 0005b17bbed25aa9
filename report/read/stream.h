/* Input that is read once from its start, be it a file, a pipe, memory or what gzip unpacks to. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#include <stdbool.h>
#include <stdint.h>

enum { MAX_LINE_SIZE = 64 << 20, MAX_WHOLE_SIZE = 1 << 30 };

struct stream {
    uint64_t line; /* the number of the last line that was read */

    /* Private. */
    int descriptor;
    struct stream *packed; /* what this one unpacks */
    struct gzip_unpacker *unpacker;
    uint64_t unpacked;
    struct buffer held;
    size_t taken; /* of `held` */
    bool has_ended;
};

#define AUTO_STREAM CLEANUP(stream_deinit)

/* DESCRIPTOR stays the caller's. The SIZE bytes at START come first; with -1 they are all. */
struct stream stream_of(int descriptor, const void *start, size_t size);
void stream_deinit(struct stream *stream);

/* The bytes at hand, which a NUL byte follows. They live until more are asked for. */
const char *stream_bytes(const struct stream *stream);
size_t stream_size(const struct stream *stream);
void stream_skip(struct stream *stream, size_t size);

/* Reads until SIZE bytes are at hand or the input ends. Of a descriptor it reads no more. */
MUST_CHECK struct error *stream_fill(struct stream *stream, size_t size);
/* Reads all that is left, up to MAX_WHOLE_SIZE. */
MUST_CHECK struct error *stream_fill_whole(struct stream *stream);

/* If the stream goes on with gzip data, it now gives what that unpacks to. */
MUST_CHECK struct error *stream_unpack(struct stream *stream);
bool stream_is_unpacked(const struct stream *stream);

/*
 * Gives each line to TAKE, without its ending (LF, CRLF or CR), a byte order mark or blanks at its
 * end. TAKE may change the line. Errors name the line.
 */
MUST_CHECK struct error *stream_each_line(struct stream *stream,
                                          struct error *(*take)(void *context, char *line),
                                          void *context);
