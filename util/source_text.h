/* A source file in memory, by lines, which count from 1. A zeroed text is empty. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"
#include "util/vector.h"

#include <stdint.h>
#include <sys/stat.h>

enum { MAX_SOURCE_BYTES = 16 << 20 };

struct source_text {
    struct buffer contents;
    VECTOR(uint32_t) line_starts;
    uint64_t modified; /* milliseconds since 1970 */
    struct stat status;
};

/* Reads only regular files. Errors name PATH. Call source_text_deinit in any case. */
MUST_CHECK struct error *source_text_read(struct source_text *text, const char *path);
void source_text_deinit(struct source_text *text);

/* When the file with this STATUS was written, as in `modified`. */
uint64_t source_text_date(const struct stat *status);

/* Returns the line that holds the byte at POSITION. */
uint32_t source_text_line_at(const struct source_text *text, size_t position);
/* Returns the start of LINE and sets *SIZE, without the line's ending. It must exist. */
const char *source_text_line(const struct source_text *text, uint32_t line, size_t *size);
