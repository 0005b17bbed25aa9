#include "symbols/heap/snapshot.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };
#define MAX_AREA_BYTES (UINT64_C(1) << 44)

uint8_t *snapshot_reserve(struct snapshot *snapshot, struct address_range range)
{
    if (!range.size || range.size > MAX_AREA_BYTES || range.start > UINT64_MAX / 2)
        return NULL;
    uint8_t *bytes = mmap(NULL, range.size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    madvise(bytes, range.size, MADV_DONTDUMP);
    vector_push(&snapshot->areas, (struct snapshot_area){range, bytes});
    return bytes;
}

const uint8_t *snapshot_take(struct snapshot *snapshot, const struct lisp_runtime *runtime,
                             struct address_range range)
{
    uint8_t *bytes = snapshot_reserve(snapshot, range);
    if (!bytes || runtime_copy(runtime, range.start, bytes, range.size))
        return bytes;
    snapshot_truncate(snapshot, snapshot->areas.count - 1);
    return NULL;
}

void snapshot_release(uint8_t *bytes, size_t size)
{
    size_t skipped = -(uintptr_t)bytes % PAGE_BYTES;
    if (size >= skipped + PAGE_BYTES)
        madvise(bytes + skipped, (size - skipped) / PAGE_BYTES * PAGE_BYTES, MADV_DONTNEED);
}

void snapshot_truncate(struct snapshot *snapshot, size_t count)
{
    for (; snapshot->areas.count > count; snapshot->areas.count--)
        munmap(vector_last(&snapshot->areas)->bytes, vector_last(&snapshot->areas)->range.size);
    if (!count)
        vector_deinit(&snapshot->areas);
}

static bool read_copy(void *context, uint64_t address, void *to, size_t size)
{
    const struct snapshot *snapshot = context;
    bool has_any = false;
    memset(to, 0, size);
    vector_each (area, &snapshot->areas) {
        uint64_t start = MAX(address, area->range.start);
        uint64_t end = MIN(address + size, area->range.start + area->range.size);
        if (start < end)
            memcpy((uint8_t *)to + (start - address), area->bytes + (start - area->range.start),
                   end - start);
        has_any |= start < end;
    }
    return has_any;
}

struct memory_reader snapshot_reader(struct snapshot *snapshot)
{
    return (struct memory_reader){read_copy, snapshot};
}
