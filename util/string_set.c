#include "util/string_set.h"

#include <string.h>

struct wanted {
    const struct string_set *set;
    const char *text;
    size_t length;
};

static bool is_wanted(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const char *string = wanted->set->strings.items[index];
    return strncmp(string, wanted->text, wanted->length) == 0 && !string[wanted->length];
}

uint32_t string_set_index(struct string_set *set, const char *text, size_t length)
{
    length = strnlen(text, length);
    uint64_t hash = hash_bytes(text, length);
    uint32_t index =
        index_table_find(&set->index, hash, is_wanted, &(struct wanted){set, text, length});
    if (index == NO_INDEX) {
        index = (uint32_t)set->strings.count;
        vector_push(&set->strings, arena_copy(&set->arena, text, length));
        index_table_add(&set->index, hash, index);
    }
    return index;
}

bool string_set_has(const struct string_set *set, const char *text, size_t length)
{
    return index_table_find(&set->index, hash_bytes(text, length), is_wanted,
                            &(struct wanted){set, text, length}) != NO_INDEX;
}

const char *string_set_intern(struct string_set *set, const char *text)
{
    if (!text)
        return NULL;
    uint32_t index = string_set_index(set, text, strlen(text));
    return set->strings.items[index];
}

void string_set_deinit(struct string_set *set)
{
    vector_deinit(&set->strings);
    index_table_deinit(&set->index);
    arena_deinit(&set->arena);
}
