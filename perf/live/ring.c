#include "perf/live/ring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool ring_map(struct ring *ring, int descriptor, size_t size)
{
    size_t page = (size_t)getpagesize();
    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return false;
    *ring = (struct ring){.header = memory, .data = (uint8_t *)memory + page, .size = size};
    return true;
}

void ring_unmap(struct ring *ring)
{
    if (ring->header)
        munmap(ring->header, (size_t)getpagesize() + ring->size);
    ring->header = NULL;
}

size_t ring_begin(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
    return ring->head - ring->tail;
}

const struct perf_event_header *ring_next(struct ring *ring, void *scratch)
{
    __atomic_store_n(&ring->header->data_tail, ring->tail, __ATOMIC_RELEASE);
    if (ring->tail >= ring->head)
        return NULL;
    /* Sizes are multiples of 8, so a header never wraps. */
    size_t offset = ring->tail & (ring->size - 1);
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    ring->tail += record->size;
    size_t before_end = ring->size - offset;
    if (record->size <= before_end)
        return record;
    memcpy(scratch, record, before_end);
    memcpy((uint8_t *)scratch + before_end, ring->data, record->size - before_end);
    return scratch;
}
