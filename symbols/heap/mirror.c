#include "symbols/heap/mirror.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };
#define MAX_AREA_BYTES (UINT64_C(1) << 44)

uint8_t *mirror_reserve(struct mirror *mirror, struct address_range range)
{
    if (!range.size || range.size > MAX_AREA_BYTES || range.start > UINT64_MAX / 2)
        return NULL;
    uint8_t *bytes = mmap(NULL, range.size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    madvise(bytes, range.size, MADV_DONTDUMP);
    vector_push(&mirror->areas, (struct mirror_area){range, bytes});
    return bytes;
}

const uint8_t *mirror_take(struct mirror *mirror, const struct lisp_runtime *runtime,
                           struct address_range range)
{
    uint8_t *bytes = mirror_reserve(mirror, range);
    if (!bytes || runtime_copy(runtime, range.start, bytes, range.size))
        return bytes;
    mirror_truncate(mirror, mirror->areas.count - 1);
    return NULL;
}

void mirror_release(uint8_t *bytes, size_t size)
{
    size_t skipped = -(uintptr_t)bytes % PAGE_BYTES;
    if (size >= skipped + PAGE_BYTES)
        madvise(bytes + skipped, (size - skipped) / PAGE_BYTES * PAGE_BYTES, MADV_DONTNEED);
}

void mirror_truncate(struct mirror *mirror, size_t count)
{
    for (; mirror->areas.count > count; mirror->areas.count--)
        munmap(vector_last(&mirror->areas)->bytes, vector_last(&mirror->areas)->range.size);
    if (!count)
        vector_deinit(&mirror->areas);
}

static bool read_copy(void *context, uint64_t address, void *to, size_t size)
{
    const struct mirror *mirror = context;
    bool has_any = false;
    memset(to, 0, size);
    vector_each (area, &mirror->areas) {
        uint64_t start = MAX(address, area->range.start);
        uint64_t end = MIN(address + size, area->range.start + area->range.size);
        if (start < end)
            memcpy((uint8_t *)to + (start - address), area->bytes + (start - area->range.start),
                   end - start);
        has_any |= start < end;
    }
    return has_any;
}

struct memory_reader mirror_reader(struct mirror *mirror)
{
    return (struct memory_reader){read_copy, mirror};
}
