/* The buffer through which the kernel hands over one CPU's records. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
    struct perf_event_mmap_page *header; /* NULL while not mapped */
    const uint8_t *data;
    size_t size;
    uint64_t head, tail;
};

/* SIZE is a power of two, and at least a page. Returns false with errno set. */
bool ring_map(struct ring *ring, int descriptor, size_t size);
void ring_unmap(struct ring *ring);

/* Starts reading the records written so far, and returns how many bytes they take. */
size_t ring_begin(struct ring *ring);
/*
 * Returns the next of them, or NULL. One that wraps around is put together in SCRATCH, which has
 * room for the largest. Returning to this function gives the previous record back to the kernel.
 */
const struct perf_event_header *ring_next(struct ring *ring, void *scratch);
