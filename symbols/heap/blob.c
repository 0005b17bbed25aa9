#include "symbols/heap/blob.h"

void *store_copy(struct contents_store *store, const void *bytes, size_t size)
{
    store->bytes += size;
    return size ? arena_copy(&store->arena, bytes, size) : NULL;
}

const char *store_text(struct contents_store *store, const struct buffer *text)
{
    size_t count = store->strings.strings.count;
    const char *kept = string_set_intern(&store->strings, buffer_text(text));
    store->bytes += store->strings.strings.count > count ? text->size : 0;
    return kept;
}

void contents_store_deinit(struct contents_store *store)
{
    arena_deinit(&store->arena);
    string_set_deinit(&store->strings);
    word_map_deinit(&store->shared);
    store->bytes = 0;
}

const char *store_path(struct contents_store *store, const struct buffer *namestring)
{
    AUTO_BUFFER struct buffer path = {0};
    for (const char *at = buffer_text(namestring); *at; at++) {
        at += at[0] == '\\' && at[1];
        buffer_append(&path, at, 1);
    }
    return store_text(store, &path);
}

static int compare_offset_with_range(const void *key, const void *item)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct blob_range *range = item;
    return offset < range->offset ? -1 : offset - range->offset >= range->function.size;
}

const struct blob_range *contents_find(const struct blob_contents *contents, uint64_t offset)
{
    return contents->count ? bsearch(&offset, contents->ranges, contents->count,
                                     sizeof *contents->ranges, compare_offset_with_range)
                           : NULL;
}
