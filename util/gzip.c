#include "util/gzip.h"

#include <stdlib.h>
#include <zlib.h>

enum { GZIP_WINDOW = 15 + 16, CHUNK = 1 << 16 };

struct packer {
    z_stream zlib;
    FILE *out;
};

static void pack(struct packer *packer, const char *bytes, size_t size, int flush)
{
    Bytef chunk[CHUNK];
    packer->zlib.next_in = (Bytef *)bytes;
    packer->zlib.avail_in = (uInt)size;
    do {
        packer->zlib.next_out = chunk;
        packer->zlib.avail_out = sizeof chunk;
        deflate(&packer->zlib, flush);
        fwrite(chunk, 1, sizeof chunk - packer->zlib.avail_out, packer->out);
    } while (!packer->zlib.avail_out);
    packer->zlib.next_out = NULL;
}

static ssize_t write_packed(void *packer, const char *bytes, size_t size)
{
    pack(packer, bytes, size, Z_NO_FLUSH);
    return (ssize_t)size;
}

static int close_packed(void *packer)
{
    pack(packer, NULL, 0, Z_FINISH);
    deflateEnd(&((struct packer *)packer)->zlib);
    free(packer);
    return 0;
}

FILE *gzip_open(FILE *out)
{
    struct packer *packer = allocate(1, sizeof *packer);
    packer->out = out;
    FILE *stream = fopencookie(
        packer, "w", (cookie_io_functions_t){.write = write_packed, .close = close_packed});
    if (!stream || deflateInit2(&packer->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                                MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    return stream;
}

void gzip_close_indirect(FILE **stream)
{
    fclose(*stream);
}

struct error *gzip_unpack(struct buffer *text, size_t limit)
{
    AUTO_BUFFER struct buffer packed = *text;
    *text = (struct buffer){0};
    z_stream zlib = {.next_in = (Bytef *)packed.bytes, .avail_in = (uInt)packed.size};
    int status = inflateInit2(&zlib, GZIP_WINDOW);
    while (status == Z_OK && text->size <= limit) {
        zlib.next_out = (Bytef *)buffer_reserve(text, CHUNK);
        zlib.avail_out = CHUNK;
        status = inflate(&zlib, Z_NO_FLUSH);
        buffer_resize(text, text->size + CHUNK - zlib.avail_out);
    }
    inflateEnd(&zlib);
    if (text->size > limit)
        return error_create(ERROR_LIMIT, "unpacks to more than the limit of %zu MiB", limit >> 20);
    if (status != Z_STREAM_END || zlib.avail_in)
        return error_create(ERROR_MALFORMED, "is not one whole gzip file (was it cut short?)");
    return NULL;
}
