/* Encoding and decoding protocol buffers. A message is its fields, one after another. */
#pragma once

#include "util/buffer.h"
#include "util/cursor.h"

#include <stdint.h>

/* A bare number, as the items of a packed field are. */
void protobuf_varint(struct buffer *out, uint64_t value);
/* Zero is the default, and is left out. */
void protobuf_number(struct buffer *out, unsigned field, uint64_t value);
void protobuf_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size);
/* Appends a nested message or a packed field, and empties CONTENTS for the next. */
void protobuf_nest(struct buffer *out, unsigned field, struct buffer *contents);

struct protobuf_field {
    uint64_t id;
    bool has_length;
    uint64_t number;        /* 0 if it has a length */
    struct cursor contents; /* its value's bytes; so a lone number reads as a packed field of one */
};

uint64_t protobuf_read_varint(struct cursor *cursor);
/* Steps over the next field. Returns false at the end, and if MESSAGE has failed. */
bool protobuf_read_field(struct cursor *message, struct protobuf_field *field);
