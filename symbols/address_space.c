#include "symbols/address_space.h"

#include "util/search.h"

/* The index of the first mapping that ends after ADDRESS. */
static size_t first_after(const struct address_space *space, uint64_t address)
{
    return COUNT_LEADING(i, space->mappings.count, space->mappings.items[i].end <= address);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t index = first_after(space, address);
    if (index == space->mappings.count || space->mappings.items[index].start > address)
        return NULL;
    return &space->mappings.items[index];
}

/* SBCL's collector changes the protection of single pages, and each comes as a new mapping. */
static bool says_nothing_new(const struct mapping *known, const struct mapping *mapping)
{
    return known && mapping->end <= known->end && known->path == mapping->path &&
           known->module == mapping->module &&
           (!known->path || known->start - known->offset == mapping->start - mapping->offset);
}

bool address_space_map(struct address_space *space, const struct mapping *mapping)
{
    if (mapping->end <= mapping->start ||
        says_nothing_new(address_space_find(space, mapping->start), mapping))
        return false;

    vector_reserve(&space->mappings, 2);
    struct mapping *items = space->mappings.items;
    size_t first = first_after(space, mapping->start);
    size_t last = first;
    while (last < space->mappings.count && items[last].start < mapping->end)
        last++;

    struct mapping pieces[3];
    size_t count = 0;
    if (first < last && items[first].start < mapping->start) {
        pieces[count] = items[first];
        pieces[count++].end = mapping->start;
    }
    pieces[count++] = *mapping;
    if (first < last && items[last - 1].end > mapping->end) {
        pieces[count] = items[last - 1];
        pieces[count].offset += mapping->end - pieces[count].start;
        pieces[count++].start = mapping->end;
    }
    memmove(items + first + count, items + last, (space->mappings.count - last) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    space->mappings.count += count - (last - first);
    return true;
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    to->mappings.count = 0;
    vector_each (mapping, &from->mappings)
        vector_push(&to->mappings, *mapping);
}

void address_space_deinit(struct address_space *space)
{
    vector_deinit(&space->mappings);
}
