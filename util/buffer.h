/* Growable bytes or text. A zeroed buffer is empty. */
#pragma once

#include "util/memory.h"

#include <stdbool.h>

struct buffer {
    char *bytes; /* NULL until first used; then always followed by a NUL byte */
    size_t size, capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_deinit)

/* Returns room for EXTRA more bytes. Fill it, then call buffer_resize. */
char *buffer_reserve(struct buffer *buffer, size_t extra);
/* SIZE is at most what has been reserved. */
void buffer_resize(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);
/* Removes the first SIZE bytes. */
void buffer_consume(struct buffer *buffer, size_t size);
/* Makes TEXT all that BUFFER holds. */
void buffer_set(struct buffer *buffer, const char *text);
bool buffer_is(const struct buffer *buffer, const char *text);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Returns the text, which the caller frees, and leaves BUFFER empty. */
char *buffer_take(struct buffer *buffer);
void buffer_deinit(struct buffer *buffer);
