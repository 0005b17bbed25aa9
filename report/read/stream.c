#include "report/read/stream.h"

#include "util/byte_order_mark.h"
#include "util/gzip.h"
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pprof file is gzip already, and gets packed again with the files around it. */
enum { CHUNK = 1 << 16, MAX_LAYERS = 2 };

struct stream stream_of(int descriptor, const void *start, size_t size)
{
    struct stream stream = {.descriptor = descriptor, .has_ended = descriptor < 0};
    buffer_append(&stream.held, size ? start : "", size);
    return stream;
}

void stream_deinit(struct stream *stream)
{
    if (stream->packed)
        stream_deinit(stream->packed);
    free(stream->packed);
    gzip_unpacker_destroy(stream->unpacker);
    buffer_deinit(&stream->held);
}

const char *stream_bytes(const struct stream *stream)
{
    return buffer_text(&stream->held) + stream->taken;
}

size_t stream_size(const struct stream *stream)
{
    return stream->held.size - stream->taken;
}

void stream_skip(struct stream *stream, size_t size)
{
    stream->taken += size;
}

static struct error *too_large(void)
{
    return error_create(ERROR_LIMIT, "passes the limit of %d MiB for this format",
                        MAX_WHOLE_SIZE >> 20);
}

static struct error *unpack_more(struct stream *stream)
{
    struct stream *packed = stream->packed;
    if (!stream_size(packed))
        TRY(stream_fill(packed, CHUNK));
    struct cursor in = cursor_over(stream_bytes(packed), stream_size(packed), false);
    size_t before = stream->held.size;
    TRY(gzip_unpack(stream->unpacker, &in, &stream->held, &stream->has_ended));
    stream_skip(packed, stream_size(packed) - in.left);
    /* One layer grows about a thousand times at most, but two grow a million times. */
    stream->unpacked += stream->held.size - before;
    return packed->packed && stream->unpacked > MAX_WHOLE_SIZE ? too_large() : NULL;
}

static struct error *read_more(struct stream *stream, size_t wanted)
{
    wanted = MIN(wanted, (size_t)CHUNK);
    ssize_t got = read(stream->descriptor, buffer_reserve(&stream->held, wanted), wanted);
    buffer_resize(&stream->held, stream->held.size + (size_t)MAX(got, 0));
    stream->has_ended = got == 0;
    return got < 0 && errno != EINTR ? error_system(errno, "cannot read it") : NULL;
}

struct error *stream_fill(struct stream *stream, size_t size)
{
    while (stream_size(stream) < size && !stream->has_ended) {
        if (stream->taken)
            buffer_consume(&stream->held, stream->taken);
        stream->taken = 0;
        TRY(stream->packed ? unpack_more(stream) : read_more(stream, size - stream_size(stream)));
    }
    return NULL;
}

struct error *stream_fill_whole(struct stream *stream)
{
    struct stat status;
    if (fstat(stream->descriptor, &status) == 0 && status.st_size > MAX_WHOLE_SIZE)
        return too_large();
    TRY(stream_fill(stream, MAX_WHOLE_SIZE + 1));
    return stream_size(stream) > MAX_WHOLE_SIZE ? too_large() : NULL;
}

struct error *stream_unpack(struct stream *stream)
{
    for (int layers = 0;; layers++) {
        TRY(stream_fill(stream, strlen(GZIP_MAGIC)));
        if (!text_starts_with(stream_bytes(stream), GZIP_MAGIC))
            return NULL;
        if (layers == MAX_LAYERS)
            return error_create(ERROR_LIMIT,
                                "passes the limit of %d layers of gzip; unpack it with gunzip",
                                MAX_LAYERS);
        *stream = (struct stream){.descriptor = -1,
                                  .packed = copy_bytes(stream, sizeof *stream),
                                  .unpacker = gzip_unpacker_create()};
    }
}

bool stream_is_unpacked(const struct stream *stream)
{
    return stream->packed != NULL;
}

/* Reads until the next line is at hand, with two bytes after it if there are any. */
static struct error *measure_line(struct stream *stream, size_t *length)
{
    for (*length = 0;;) {
        *length += strcspn(stream_bytes(stream) + *length, "\r\n");
        if (*length > MAX_LINE_SIZE)
            return error_create(ERROR_LIMIT, "passes the limit of %d MiB", MAX_LINE_SIZE >> 20);
        if (*length < stream_size(stream) && !stream_bytes(stream)[*length])
            return error_create(ERROR_MALFORMED, "a NUL byte, so it is not UTF-8 text");
        if (*length + 1 < stream_size(stream) || stream->has_ended)
            return NULL;
        TRY(stream_fill(stream, stream_size(stream) + CHUNK));
    }
}

/* Sets *LINE to NULL at the end. */
static struct error *next_line(struct stream *stream, char **line)
{
    size_t length;
    TRY(measure_line(stream, &length));
    if (!stream_size(stream))
        return NULL;
    char *start = stream->held.bytes + stream->taken, *end = start + length;
    stream_skip(stream, length + (*end != '\0') + (end[0] == '\r' && end[1] == '\n'));
    /* Files that were joined may have a mark on any line. */
    start += byte_order_mark_size(start, length);
    while (end > start && isblank((unsigned char)end[-1]))
        end--;
    *end = '\0';
    *line = start;
    return NULL;
}

struct error *stream_each_line(struct stream *stream,
                               struct error *(*take)(void *context, char *line), void *context)
{
    for (;;) {
        char *line = NULL;
        stream->line++;
        struct error *error = next_line(stream, &line);
        if (line)
            error = take(context, line);
        if (error || !line)
            return error_context(error, "line %" PRIu64, stream->line);
    }
}
