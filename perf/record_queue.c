/*
 * Each CPU's records arrive in order, so the queue is a few long runs. A run is a linked list, and
 * a heap holds the first record of each. The records themselves are packed into chunks.
 */
#include "perf/record_queue.h"

#include "util/vector.h"

#include <stdalign.h>

enum { CHUNK_SIZE = 256 * 1024, MAX_SPARE_CHUNKS = 16 };

struct chunk {
    size_t used, waiting;
    alignas(uint64_t) uint8_t bytes[CHUNK_SIZE];
};

struct entry {
    uint64_t time;
    struct entry *next; /* in its run */
    struct chunk *chunk;
    size_t size;
    uint8_t record[];
};

struct run {
    uint64_t time; /* of `first` */
    uint64_t arrival;
    struct entry *first;
};

struct record_queue {
    struct record_decoder *decoder;
    VECTOR(struct run) heap;
    uint64_t runs_begun;
    struct entry *newest; /* NULL once it has left */
    struct chunk *filling;
    size_t busy_chunks;
    struct chunk *spares[MAX_SPARE_CHUNKS];
    size_t spare_count;
};

struct record_queue *record_queue_create(struct record_decoder *decoder)
{
    struct record_queue *queue = allocate(1, sizeof *queue);
    queue->decoder = decoder;
    return queue;
}

static struct entry *reserve_entry(struct record_queue *queue, size_t size)
{
    struct chunk *chunk = queue->filling;
    if (!chunk || chunk->used + sizeof(struct entry) + size > CHUNK_SIZE) {
        chunk = queue->spare_count ? queue->spares[--queue->spare_count]
                                   : reallocate(NULL, 1, sizeof *chunk);
        chunk->used = chunk->waiting = 0;
        queue->filling = chunk;
        queue->busy_chunks++;
    }
    struct entry *entry = (struct entry *)(chunk->bytes + chunk->used);
    *entry = (struct entry){.chunk = chunk};
    chunk->waiting++;
    return entry;
}

static void release_entry(struct record_queue *queue, const struct entry *entry)
{
    struct chunk *chunk = entry->chunk;
    if (entry == queue->newest)
        queue->newest = NULL;
    if (--chunk->waiting)
        return;
    queue->busy_chunks--;
    if (chunk == queue->filling)
        queue->filling = NULL;
    if (queue->spare_count < MAX_SPARE_CHUNKS)
        queue->spares[queue->spare_count++] = chunk;
    else
        free(chunk);
}

static bool comes_before(const struct run *first, const struct run *second)
{
    return first->time != second->time ? first->time < second->time
                                       : first->arrival < second->arrival;
}

static void begin_run(struct record_queue *queue, struct entry *first)
{
    struct run run = {first->time, queue->runs_begun++, first};
    vector_push(&queue->heap, run);
    struct run *heap = queue->heap.items;
    size_t at = queue->heap.count - 1;
    for (; at && comes_before(&run, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = run;
}

static struct entry *take_oldest(struct record_queue *queue)
{
    struct run *heap = queue->heap.items;
    struct entry *oldest = heap[0].first, *next = oldest->next;
    struct run run =
        next ? (struct run){next->time, heap[0].arrival, next} : heap[--queue->heap.count];
    size_t at = 0;
    for (size_t child = 1; child < queue->heap.count; at = child, child = 2 * at + 1) {
        if (child + 1 < queue->heap.count && comes_before(&heap[child + 1], &heap[child]))
            child++;
        if (!comes_before(&heap[child], &run))
            break;
        heap[at] = heap[child];
    }
    heap[at] = run;
    return oldest;
}

void record_queue_destroy(struct record_queue *queue)
{
    if (!queue)
        return;
    while (queue->heap.count)
        release_entry(queue, take_oldest(queue));
    while (queue->spare_count)
        free(queue->spares[--queue->spare_count]);
    vector_deinit(&queue->heap);
    free(queue);
}

void record_queue_push(struct record_queue *queue, const void *record, size_t size)
{
    struct entry *entry = reserve_entry(queue, size);
    entry->time = record_time(queue->decoder, record, size);
    entry->size = record_copy(queue->decoder, record, size, entry->record);
    entry->chunk->used += sizeof *entry + ((entry->size + 7) & ~(size_t)7);
    if (queue->newest && queue->newest->time <= entry->time)
        queue->newest->next = entry;
    else
        begin_run(queue, entry);
    queue->newest = entry;
}

static struct error *deliver_oldest(struct record_queue *queue, const struct event_sink *sink)
{
    struct entry *entry = take_oldest(queue);
    struct error *error = record_decode(queue->decoder, entry->record, entry->size, sink);
    release_entry(queue, entry);
    return error;
}

struct error *record_queue_flush(struct record_queue *queue, uint64_t until,
                                 const struct event_sink *sink)
{
    while (queue->heap.count && queue->heap.items[0].time <= until)
        TRY(deliver_oldest(queue, sink));
    return NULL;
}

struct error *record_queue_shrink(struct record_queue *queue, size_t size,
                                  const struct event_sink *sink)
{
    while (record_queue_size(queue) > size)
        TRY(deliver_oldest(queue, sink));
    return NULL;
}

size_t record_queue_size(const struct record_queue *queue)
{
    return queue->busy_chunks * CHUNK_SIZE;
}
