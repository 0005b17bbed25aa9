#include "symbols/heap/collection_watch.h"

#include "util/clock.h"

/* The generations must be read before the next collection, which may follow within milliseconds. */
uint64_t collection_watch_patience(const struct collection_watch *collections,
                                   const struct heap_watch *watch)
{
    bool is_collecting = collections->has_read && !watch->has_ended &&
                         epochs_latest(&watch->history)->state.is_collecting;
    return is_collecting ? 2 * MILLISECOND : FOREVER;
}

void collection_watch_update(struct collection_watch *collections, const struct heap_watch *watch,
                             reading_vector *readings)
{
    if (!watch->reader->read_totals || watch->has_ended || !watch->history.periods.count)
        return;
    const struct period *latest = epochs_latest(&watch->history);
    uint64_t now = clock_now(), before = collections->looked ?: now;
    uint32_t finished = latest->state.count - latest->state.is_collecting;
    if (!collections->looked)
        collections->count = finished;
    collections->looked = now;
    if (latest->state.is_collecting)
        collections->estimate += now - before;
    if (latest->state.is_collecting && finished == collections->count) {
        collections->seen_from = latest->from;
        collections->seen_to = MAX(latest->to, latest->from);
    }
    struct collector_reading reading = {
        .ended = before + (now - before) / 2,
        .taken = now,
        .first_lasted = collections->seen_to - collections->seen_from,
    };
    if (!watch->is_loaded || (collections->has_read && finished == collections->count) ||
        !watch->reader->read_totals(watch->image, &reading))
        return;
    /* Collections keep an image from being loaded, and until then only their count can be read. */
    if (!collections->has_read && reading.count > collections->count) {
        uint64_t earlier = reading.pause - MIN(collections->estimate, reading.pause);
        vector_push(readings, (struct collector_reading){collections->count,
                                                         collections->count ? earlier : 0, before});
    }
    *collections = (struct collection_watch){true, (uint32_t)reading.count, now};
    vector_push(readings, reading);
}
