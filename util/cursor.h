/*
 * The one way to read binary input: bounds-checked and aware of byte order.
 * A read past the end gives zero or NULL and sets `failed`, which stays set. So read a whole
 * structure, then look at `failed` once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool swapped; /* the input's byte order is not ours */
    bool failed;
};

/* Without BYTES it is empty, as for an ELF section that has a size and no place in the file. */
static inline struct cursor cursor_over(const void *bytes, size_t size, bool swapped)
{
    return (struct cursor){.at = bytes, .left = bytes ? size : 0, .swapped = swapped};
}

static inline const void *cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
    return NULL;
}

/* Steps over SIZE bytes and returns their address, which may be unaligned. */
static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left || !cursor->at)
        return size ? cursor_fail(cursor) : NULL;
    const uint8_t *bytes = cursor->at;
    cursor->at += size;
    cursor->left -= size;
    return bytes;
}

/* The same for COUNT items, where COUNT is not to be trusted. */
static inline const void *cursor_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return cursor_fail(cursor);
    return cursor_bytes(cursor, size);
}

/* Steps over SIZE bytes and returns a cursor for them alone. */
static inline struct cursor cursor_section(struct cursor *cursor, uint64_t size)
{
    const void *bytes = cursor_bytes(cursor, size);
    return (struct cursor){bytes, bytes ? size : 0, cursor->swapped, cursor->failed};
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
    const void *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(to, bytes, size);
    else
        memset(to, 0, size);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    uint8_t value;
    cursor_copy(cursor, &value, sizeof value);
    return value;
}

/* A number of up to BITS bits, seven to a byte with the lowest first. */
static inline uint64_t cursor_base128(struct cursor *cursor, unsigned bits)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < bits; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    uint16_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    uint32_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap64(value) : value;
}

/* Steps over a string and its NUL byte. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;
    return end ? cursor_bytes(cursor, (size_t)(end - cursor->at) + 1) : cursor_fail(cursor);
}
