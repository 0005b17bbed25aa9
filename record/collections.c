#include "record/collections.h"

#include "profile/marker.h"

static struct marker marker_of(const struct collection *collection, uint64_t origin)
{
    return (struct marker){
        .name = MARKER_COLLECTION,
        .thread = NO_INDEX,
        .start = collection->start - MIN(origin, collection->start),
        .duration = collection->pause,
        .count = collection->count > 1 ? collection->count : 0,
        .generations = (uint32_t)(collection->generation + 1),
        .survived = collection->survived,
        .heap = collection->heap,
    };
}

void collections_place(collection_vector *pending, struct collection_window window, uint64_t ripe,
                       struct raw_profile *raw)
{
    size_t kept = 0;
    vector_each (collection, pending) {
        uint64_t end = collection->start + collection->pause;
        if (end < window.from || collection->start > window.until)
            continue;
        if (end <= ripe)
            marker_add(raw->tables, marker_of(collection, raw->start));
        else
            pending->items[kept++] = *collection;
    }
    pending->count = kept;
}
