#include "util/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_LENGTH = 2, WIRE_BITS = 3 };

void protobuf_varint(struct buffer *out, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    buffer_append(out, bytes, size);
}

void protobuf_number(struct buffer *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    protobuf_varint(out, field << WIRE_BITS | WIRE_VARINT);
    protobuf_varint(out, value);
}

void protobuf_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    protobuf_varint(out, field << WIRE_BITS | WIRE_LENGTH);
    protobuf_varint(out, size);
    buffer_append(out, bytes, size);
}

void protobuf_nest(struct buffer *out, unsigned field, struct buffer *contents)
{
    protobuf_bytes(out, field, contents->bytes, contents->size);
    buffer_resize(contents, 0);
}
