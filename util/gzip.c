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

struct gzip_unpacker {
    z_stream zlib;
    bool is_whole;
};

struct gzip_unpacker *gzip_unpacker_create(void)
{
    struct gzip_unpacker *unpacker = allocate(1, sizeof *unpacker);
    if (inflateInit2(&unpacker->zlib, GZIP_WINDOW) != Z_OK)
        memory_exhausted();
    return unpacker;
}

void gzip_unpacker_destroy(struct gzip_unpacker *unpacker)
{
    if (unpacker)
        inflateEnd(&unpacker->zlib);
    free(unpacker);
}

struct error *gzip_unpack(struct gzip_unpacker *unpacker, struct cursor *in, struct buffer *out,
                          bool *has_ended)
{
    z_stream *zlib = &unpacker->zlib;
    *has_ended = unpacker->is_whole && !in->left;
    if (*has_ended)
        return NULL;
    if (unpacker->is_whole)
        inflateReset(zlib);
    zlib->next_in = (Bytef *)in->at;
    zlib->avail_in = (uInt)MIN(in->left, (size_t)CHUNK);
    zlib->next_out = (Bytef *)buffer_reserve(out, CHUNK);
    zlib->avail_out = CHUNK;
    int status = inflate(zlib, Z_NO_FLUSH);
    cursor_bytes(in, (uint64_t)(zlib->next_in - in->at));
    buffer_resize(out, out->size + CHUNK - zlib->avail_out);
    unpacker->is_whole = status == Z_STREAM_END;
    if (status == Z_MEM_ERROR)
        memory_exhausted();
    if (status == Z_BUF_ERROR)
        return error_create(ERROR_MALFORMED, "the gzip data ends early (was it cut short?)");
    if (status != Z_OK && status != Z_STREAM_END)
        return error_create(ERROR_MALFORMED, "the gzip data is damaged (%s)",
                            zlib->msg ?: "no reason is given");
    return NULL;
}
