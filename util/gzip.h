/* Writing and reading gzip, by way of zlib. */
#pragma once

#include "util/buffer.h"
#include "util/cursor.h"
#include "util/error.h"

#include <stdio.h>

#define GZIP_MAGIC "\x1f\x8b"
#define AUTO_GZIP CLEANUP(gzip_close_indirect)

/* Returns a stream that compresses into OUT. Closing it ends the data, and leaves OUT open. */
FILE *gzip_open(FILE *out);
void gzip_close_indirect(FILE **stream);

struct gzip_unpacker;

struct gzip_unpacker *gzip_unpacker_create(void);
void gzip_unpacker_destroy(struct gzip_unpacker *unpacker);

/*
 * Takes some of IN, and appends up to 64 KiB to OUT. An empty IN means that there is no more, and
 * then a later call sets *HAS_ENDED or fails. Files that were joined unpack as one.
 */
MUST_CHECK struct error *gzip_unpack(struct gzip_unpacker *unpacker, struct cursor *in,
                                     struct buffer *out, bool *has_ended);
