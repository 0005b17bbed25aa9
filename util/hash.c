#include "util/hash.h"

#include "util/memory.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const char *at = bytes;
    uint64_t hash = size;
    for (; size >= sizeof hash; at += sizeof hash, size -= sizeof hash) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        hash = hash_pair(hash, word);
    }
    uint64_t tail = 0;
    if (size)
        memcpy(&tail, at, size);
    return hash_pair(hash, tail);
}

static bool is_crowded(size_t count, size_t capacity)
{
    return 3 * (count + 1) > 2 * capacity;
}

static void place_slot(struct index_slot *slots, size_t capacity, struct index_slot slot)
{
    size_t at = slot.hash;
    while (slots[at & (capacity - 1)].successor)
        at++;
    slots[at & (capacity - 1)] = slot;
}

void index_table_add(struct index_table *table, uint64_t hash, uint32_t index)
{
    if (is_crowded(table->count, table->capacity)) {
        size_t capacity = MAX(2 * table->capacity, FIRST_CAPACITY);
        struct index_slot *slots = allocate(capacity, sizeof *slots);
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].successor)
                place_slot(slots, capacity, table->slots[i]);
        free(table->slots);
        table->slots = slots;
        table->capacity = capacity;
    }
    place_slot(table->slots, table->capacity, (struct index_slot){(uint32_t)hash, index + 1});
    table->count++;
}

void index_table_deinit(struct index_table *table)
{
    free(table->slots);
    *table = (struct index_table){0};
}

static void grow(struct word_map *map)
{
    struct word_map old = *map;
    map->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
    map->entries = allocate(map->capacity, sizeof *map->entries);
    word_map_each (entry, &old)
        *word_map_probe(map, entry->key) = *entry;
    free(old.entries);
}

union word *word_map_put(struct word_map *map, uint64_t key)
{
    if (is_crowded(map->count, map->capacity))
        grow(map);
    struct word_entry *entry = word_map_probe(map, key);
    if (!entry->used) {
        *entry = (struct word_entry){.key = key, .used = true};
        map->count++;
    }
    return &entry->value;
}

void word_map_remove(struct word_map *map, uint64_t key)
{
    if (!word_map_find(map, key))
        return;
    struct word_entry *removed = word_map_probe(map, key);
    removed->used = false;
    map->count--;
    /* The rest of the run may have probed past the gap, so place it again. */
    for (size_t at = (size_t)(removed - map->entries) + 1;; at++) {
        struct word_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->used)
            return;
        struct word_entry moved = *entry;
        entry->used = false;
        *word_map_probe(map, moved.key) = moved;
    }
}

struct word_entry *word_map_next(const struct word_map *map, struct word_entry *previous)
{
    for (size_t at = previous ? (size_t)(previous - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].used)
            return &map->entries[at];
    return NULL;
}

void word_map_deinit(struct word_map *map)
{
    free(map->entries);
    *map = (struct word_map){0};
}

void word_map_deinit_owned(struct word_map *map)
{
    word_map_each (entry, map)
        free(entry->value.pointer);
    word_map_deinit(map);
}
