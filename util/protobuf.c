#include "util/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_64 = 1, WIRE_LENGTH = 2, WIRE_32 = 5, WIRE_BITS = 3 };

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

uint64_t protobuf_read_varint(struct cursor *cursor)
{
    return cursor_base128(cursor, 64);
}

bool protobuf_read_field(struct cursor *message, struct protobuf_field *field)
{
    if (!message->left)
        return false;
    uint64_t key = protobuf_read_varint(message), wire = key & ((1 << WIRE_BITS) - 1);
    *field = (struct protobuf_field){key >> WIRE_BITS, wire == WIRE_LENGTH};
    if (wire == WIRE_VARINT) {
        field->contents = *message;
        field->number = protobuf_read_varint(message);
        field->contents.left -= message->left;
    } else if (wire == WIRE_LENGTH) {
        field->contents = cursor_section(message, protobuf_read_varint(message));
    } else if (wire == WIRE_64 || wire == WIRE_32) {
        cursor_bytes(message, wire == WIRE_64 ? sizeof(uint64_t) : sizeof(uint32_t));
    } else {
        cursor_fail(message);
    }
    return !message->failed;
}
