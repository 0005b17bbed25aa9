/* Writing and reading gzip, by way of zlib. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#include <stdio.h>

#define GZIP_MAGIC "\x1f\x8b"
#define AUTO_GZIP CLEANUP(gzip_close_indirect)

/* Returns a stream that compresses into OUT. Closing it ends the data, and leaves OUT open. */
FILE *gzip_open(FILE *out);
void gzip_close_indirect(FILE **stream);

/* Replaces the contents of TEXT by what they unpack to. More than LIMIT bytes is an ERROR_LIMIT. */
MUST_CHECK struct error *gzip_unpack(struct buffer *text, size_t limit);
