#include "record/span_log.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define SIGN "/memfd:lisp-perf-spans-1"

enum { LANES = 1024, DEPTHS = 32, RING_BYTES = 1 << 17, OFFSET_PER_DESCRIPTOR = 1 << 16 };

/* In the ring, a record ends with the last word of its name. */
struct span_record {
    uint64_t start, end;
    uint16_t length, depth;
    int32_t tid;
    char name[SPAN_NAME_BYTES];
};

struct lane {
    _Atomic uint64_t written, count; /* bytes and records so far */
    _Atomic uint64_t depth;
    uint8_t unused[sizeof(struct span_record) - 3 * sizeof(uint64_t)];
    struct span_record open[DEPTHS];
    /* A record starts at `written` modulo the size, and does not wrap. */
    uint8_t ring[RING_BYTES + sizeof(struct span_record)];
};

struct area {
    _Atomic uint64_t lanes_used;
    _Atomic uint64_t refused; /* spans that found no lane, or were too deep */
    int64_t clock_offset;
    uint8_t unused[sizeof(struct span_record) - 3 * sizeof(uint64_t)];
    struct lane lanes[LANES];
};

struct span_log {
    struct area *area;
    uint64_t inode;
    uint64_t last_read; /* 0 before the first time */
    uint64_t missed, refused_before;
    struct position {
        uint64_t read, count;
    } positions[LANES];
    uint8_t copy[RING_BYTES + sizeof(struct span_record)];
};

bool span_log_is_announced(const struct mapping_event *mapping)
{
    return text_starts_with(mapping->path, SIGN);
}

/* Were the file not sealed, the program could cut it short under us. */
struct span_log *span_log_open(pid_t pid, const struct mapping_event *mapping)
{
    AUTO_FREE char *name = format_string("fd/%" PRIu64, mapping->offset / OFFSET_PER_DESCRIPTOR);
    AUTO_FREE char *path = process_path(pid, name);
    struct stat status;
    AUTO_CLOSE int file = file_open_regular(path, &status);
    int seals = file < 0 ? -1 : fcntl(file, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || status.st_size != sizeof(struct area) ||
        (mapping->inode && mapping->inode != status.st_ino))
        return NULL;
    void *area = mmap(NULL, sizeof(struct area), PROT_READ, MAP_SHARED, file, 0);
    if (area == MAP_FAILED)
        return NULL;
    struct span_log *log = allocate(1, sizeof *log);
    log->area = area;
    log->inode = status.st_ino;
    return log;
}

void span_log_close(struct span_log *log)
{
    if (log)
        munmap(log->area, sizeof *log->area);
    free(log);
}

bool span_log_is(const struct span_log *log, const struct mapping_event *mapping)
{
    return log->inode == mapping->inode;
}

struct visitor {
    void (*visit)(void *context, const struct logged_span *span);
    void *context;
    uint64_t clock_offset;
};

static void visit_record(const struct visitor *visitor, const struct span_record *record,
                         bool is_open)
{
    char name[SPAN_NAME_BYTES + 1];
    *(char *)mempcpy(name, record->name, MIN(record->length, SPAN_NAME_BYTES)) = '\0';
    uint64_t start = record->start - visitor->clock_offset;
    uint64_t end = is_open ? FOREVER : MAX(record->end - visitor->clock_offset, start);
    visitor->visit(visitor->context,
                   &(struct logged_span){record->tid, record->depth, start, end, name});
}

/* A slot's start is 0 while it is being filled. */
static void read_open(const struct visitor *visitor, const struct lane *lane)
{
    for (size_t i = 0, depth = lane->depth; i < MIN(depth, DEPTHS); i++) {
        const volatile uint64_t *start = &lane->open[i].start;
        uint64_t before = *start;
        atomic_thread_fence(memory_order_acquire);
        struct span_record record = lane->open[i];
        atomic_thread_fence(memory_order_acquire);
        if (before && before == *start)
            visit_record(visitor, &record, true);
    }
}

static size_t record_size(const uint8_t *bytes)
{
    uint16_t length;
    memcpy(&length, bytes + offsetof(struct span_record, length), sizeof length);
    return offsetof(struct span_record, name) + (MIN(length, SPAN_NAME_BYTES) + 7) / 8 * 8;
}

/* Copies the records first, since the writer may come round. Returns false if it has. */
static bool read_ended(struct span_log *log, const struct visitor *visitor, const struct lane *lane,
                       struct position *position, uint64_t written)
{
    enum { ROOM = RING_BYTES - 2 * sizeof(struct span_record) };
    if (written - position->read > ROOM)
        return false;
    size_t size = 0;
    while (size < written - position->read) {
        const uint8_t *record = lane->ring + (position->read + size) % RING_BYTES;
        size_t length = record_size(record);
        memcpy(log->copy + size, record, length);
        size += length;
    }
    atomic_thread_fence(memory_order_acquire);
    if (lane->written - position->read > ROOM)
        return false;
    for (size_t at = 0; at < size; at += record_size(log->copy + at)) {
        struct span_record record;
        memcpy(&record, log->copy + at, record_size(log->copy + at));
        visit_record(visitor, &record, false);
        position->count++;
    }
    return true;
}

/* A span is put in the ring before it leaves the stack, so in this order none slips through. */
uint64_t span_log_read(struct span_log *log,
                       void (*visit)(void *context, const struct logged_span *span), void *context)
{
    struct area *area = log->area;
    const struct visitor visitor = {visit, context, (uint64_t)area->clock_offset};
    uint64_t now = clock_now();
    for (size_t i = 0, used = area->lanes_used; i < MIN(used, LANES); i++) {
        const struct lane *lane = &area->lanes[i];
        struct position *position = &log->positions[i];
        read_open(&visitor, lane);
        uint64_t count = lane->count, written = lane->written;
        if (!read_ended(log, &visitor, lane, position, written)) {
            log->missed += log->last_read ? count - MIN(count, position->count) : 0;
            position->count = count;
            visit(context,
                  &(struct logged_span){lane->open[0].tid, DEPTHS, log->last_read, clock_now()});
        }
        position->read = written;
    }
    uint64_t refused = area->refused;
    log->refused_before = log->last_read ? log->refused_before : refused;
    log->last_read = now;
    return log->missed + (refused - log->refused_before);
}
