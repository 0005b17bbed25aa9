#include "symbols/location.h"

struct wanted {
    const struct location_table *table;
    const struct location *location;
};

static bool is_wanted(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const struct location *a = wanted->location;
    const struct location *b = wanted->table->locations.items[index];
    return a->position == b->position && a->function == b->function && a->kind == b->kind &&
           a->is_return == b->is_return && a->is_contested == b->is_contested &&
           a->path == b->path && a->module == b->module;
}

struct location *location_table_intern(struct location_table *table, const struct location *wanted,
                                       bool *is_new)
{
    uint64_t hash =
        hash_pair((uintptr_t)wanted->function ^ (uintptr_t)wanted->path, wanted->position);
    uint32_t index =
        index_table_find(&table->index, hash, is_wanted, &(struct wanted){table, wanted});
    *is_new = index == NO_INDEX;
    if (!*is_new)
        return table->locations.items[index];

    struct location *location = arena_allocate(&table->arena, sizeof *location);
    *location = *wanted;
    location->index = (uint32_t)table->locations.count;
    vector_push(&table->locations, location);
    index_table_add(&table->index, hash, location->index);
    if (location->function) {
        table->sources = table->sources ?: lisp_sources_create();
        lisp_sources_keep(table->sources, location->function);
    }
    return location;
}

void location_table_deinit(struct location_table *table)
{
    vector_deinit(&table->locations);
    index_table_deinit(&table->index);
    arena_deinit(&table->arena);
    lisp_sources_destroy(TAKE(table->sources));
}
