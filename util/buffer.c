#include "util/buffer.h"

#include <stdlib.h>
#include <string.h>

char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->bytes || buffer->capacity - buffer->size <= extra) {
        buffer->capacity = MAX(2 * buffer->capacity, buffer->size + extra + 32);
        buffer->bytes = reallocate(buffer->bytes, buffer->capacity, 1);
        buffer->bytes[buffer->size] = '\0';
    }
    return buffer->bytes + buffer->size;
}

void buffer_resize(struct buffer *buffer, size_t size)
{
    buffer->size = size;
    if (buffer->bytes)
        buffer->bytes[size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    char *room = buffer_reserve(buffer, size);
    if (size)
        memcpy(room, bytes, size);
    buffer_resize(buffer, buffer->size + size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    buffer_append_text(buffer, text);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    if (!size)
        return;
    memmove(buffer->bytes, buffer->bytes + size, buffer->size - size);
    buffer_resize(buffer, buffer->size - size);
}

void buffer_set(struct buffer *buffer, const char *text)
{
    buffer_consume(buffer, buffer->size);
    buffer_append_text(buffer, text);
}

bool buffer_is(const struct buffer *buffer, const char *text)
{
    return strcmp(buffer_text(buffer), text) == 0;
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

char *buffer_take(struct buffer *buffer)
{
    buffer_reserve(buffer, 0);
    char *text = buffer->bytes;
    *buffer = (struct buffer){0};
    return text;
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
