#include "symbols/heap/memory.h"

#include "util/memory.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 4096, CACHED_PAGES = 256, READS_PER_PASS = 1 << 20 };

struct cached_page {
    uint64_t address, pass;
    uint8_t bytes[PAGE_BYTES];
};

void remote_init(struct remote_memory *memory, struct memory_reader reader)
{
    *memory = (struct remote_memory){
        .reader = reader,
        .pages = allocate(CACHED_PAGES, sizeof(struct cached_page)),
    };
    remote_begin(memory);
}

void remote_deinit(struct remote_memory *memory)
{
    free(TAKE(memory->pages));
}

void remote_begin(struct remote_memory *memory)
{
    memory->pass++;
    remote_resume(memory);
}

void remote_resume(struct remote_memory *memory)
{
    memory->failed = false;
    memory->budget = READS_PER_PASS;
}

static const uint8_t *page_at(struct remote_memory *memory, uint64_t address)
{
    if (!remote_require(memory, memory->budget > 0))
        return NULL;
    memory->budget--;
    struct cached_page *page = &memory->pages[address / PAGE_BYTES % CACHED_PAGES];
    if (page->address == address && page->pass == memory->pass)
        return page->bytes;
    bool was_read = memory->reader.read(memory->reader.context, address, page->bytes, PAGE_BYTES);
    page->address = address;
    page->pass = was_read ? memory->pass : 0;
    return remote_require(memory, was_read) ? page->bytes : NULL;
}

void remote_copy(struct remote_memory *memory, uint64_t address, void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % PAGE_BYTES;
        const uint8_t *page = page_at(memory, address + done - offset);
        if (!page) {
            memset(to, 0, size);
            return;
        }
        size_t part = MIN(size - done, PAGE_BYTES - offset);
        memcpy((uint8_t *)to + done, page + offset, part);
        done += part;
    }
}

uint64_t remote_number(struct remote_memory *memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    remote_copy(memory, address, &number, MIN(size, sizeof number));
    return le64toh(number);
}
