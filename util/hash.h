/* Hash functions and two open-addressing tables. A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_INDEX UINT32_MAX

static inline uint64_t hash_word(uint64_t word)
{
    word = (word ^ (word >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    word = (word ^ (word >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
    return word ^ (word >> 32);
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_word(first * UINT64_C(0xd6e8feb86659fd93) + second);
}

uint64_t hash_bytes(const void *bytes, size_t size);

/* Finds items, by content, in an array that the caller keeps. */
struct index_table {
    struct index_slot {
        uint32_t hash;
        uint32_t successor; /* index + 1; 0 marks a free slot */
    } * slots;
    size_t capacity, count;
};

/* Returns the index, added under HASH, for which MATCHES(KEY, index) holds; or NO_INDEX. */
static inline uint32_t index_table_find(const struct index_table *table, uint64_t hash,
                                        bool (*matches)(const void *key, uint32_t index),
                                        const void *key)
{
    if (!table->count)
        return NO_INDEX;
    for (size_t at = (uint32_t)hash;; at++) {
        struct index_slot slot = table->slots[at & (table->capacity - 1)];
        if (!slot.successor)
            return NO_INDEX;
        if (slot.hash == (uint32_t)hash && matches(key, slot.successor - 1))
            return slot.successor - 1;
    }
}

void index_table_add(struct index_table *table, uint64_t hash, uint32_t index);
/* Leaves TABLE empty and usable. */
void index_table_deinit(struct index_table *table);

/* From any 64-bit key to a number or a pointer. */
union word {
    uint64_t number;
    void *pointer;
};

struct word_map {
    struct word_entry {
        uint64_t key;
        union word value;
        bool used;
    } * entries;
    size_t capacity, count;
};

/* Returns KEY's entry, or the free one where it belongs. MAP has room. */
static inline struct word_entry *word_map_probe(const struct word_map *map, uint64_t key)
{
    for (size_t at = hash_word(key);; at++) {
        struct word_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->used || entry->key == key)
            return entry;
    }
}

/* Returns KEY's value, which lives until MAP next changes; or NULL. */
static inline union word *word_map_find(const struct word_map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct word_entry *entry = word_map_probe(map, key);
    return entry->used ? &entry->value : NULL;
}

/* Returns KEY's pointer, or NULL. */
static inline void *word_map_pointer(const struct word_map *map, uint64_t key)
{
    const union word *value = word_map_find(map, key);
    return value ? value->pointer : NULL;
}

/* Returns KEY's value, after adding a zero if there was none. */
union word *word_map_put(struct word_map *map, uint64_t key);
void word_map_remove(struct word_map *map, uint64_t key);
/* Returns the entry after PREVIOUS (the first for NULL), or NULL at the end. */
struct word_entry *word_map_next(const struct word_map *map, struct word_entry *previous);
/* Leaves MAP empty and usable. */
void word_map_deinit(struct word_map *map);
/* The same, for a map that owns its values: each pointer is freed. */
void word_map_deinit_owned(struct word_map *map);

/* The body must not add or remove entries. */
#define word_map_each(entry, map)                                                                  \
    for (struct word_entry * (entry) = NULL; ((entry) = word_map_next(map, entry));)
