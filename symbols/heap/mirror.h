/*
 * Our copy of parts of another process's memory. It is never written to a file, nor to a core dump.
 * Room is only reserved at first, and takes memory when something is copied there.
 */
#pragma once

#include "symbols/heap/image.h"

struct mirror_area {
    struct address_range range; /* in the process */
    uint8_t *bytes;
};

struct mirror {
    VECTOR(struct mirror_area) areas;
};

/* Returns the room for RANGE, which reads as zeros; or NULL if there cannot be that much. */
uint8_t *mirror_reserve(struct mirror *mirror, struct address_range range);
/* Reserves room for RANGE and fills it. Returns NULL if it cannot be read. */
const uint8_t *mirror_take(struct mirror *mirror, const struct lisp_runtime *runtime,
                           struct address_range range);
/* Gives back the memory of the whole pages among SIZE BYTES of an area. */
void mirror_release(uint8_t *bytes, size_t size);
/* Removes all but the first COUNT areas. */
void mirror_truncate(struct mirror *mirror, size_t count);

/* A read fails unless an area has some of it, and the rest is zeros. It lives as long as MIRROR.
 */
struct memory_reader mirror_reader(struct mirror *mirror);
