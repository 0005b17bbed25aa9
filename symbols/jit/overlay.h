/* Ranges of addresses that are laid over each other: the latest wins. */
#pragma once

#include "util/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct overlay_range {
    uint64_t start, end;
    const void *owner;
    bool is_contested; /* it covers a range of another owner */
};

typedef VECTOR(struct overlay_range) overlay_layer;

struct overlay {
    /* Set this, and zero the rest. Whether two owners are one, though it was added twice. */
    bool (*agree)(const void *first, const void *second);
    VECTOR(overlay_layer) layers; /* oldest first; each is sorted and has no overlaps */
};

/* START is below END. Takes amortized logarithmic time. */
void overlay_add(struct overlay *overlay, uint64_t start, uint64_t end, const void *owner);
/* Returns the latest owner of ADDRESS, or NULL, and tells whether it ever had another. */
const void *overlay_find(const struct overlay *overlay, uint64_t address, bool *is_contested);
void overlay_deinit(struct overlay *overlay);
