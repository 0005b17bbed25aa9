#include "symbols/collection_log.h"

/* More collections than this between two readings are given as one sum. */
enum { MOST_TOLD_APART = 64 };

void collection_log_deinit(struct collection_log *log)
{
    vector_deinit(&log->sighted);
    *log = (struct collection_log){0};
}

/*
 * To collect a generation either adds to its count, or promotes what survives to the next. So the
 * oldest that has changed was collected, unless it has only grown. The youngest always changes, and
 * the last is never collected.
 */
static int oldest_collected(const struct collector_reading *before,
                            const struct collector_reading *after)
{
    if (!before->generations[GENERATIONS_READ - 1].bytes ||
        !after->generations[GENERATIONS_READ - 1].bytes)
        return GENERATION_UNKNOWN;
    for (int i = GENERATIONS_READ - 2; i > 0; i--) {
        struct generation_state old = before->generations[i], new = after->generations[i];
        if (new.collections != old.collections || new.bytes < old.bytes)
            return i;
        if (new.bytes > old.bytes)
            return i - 1;
    }
    return 0;
}

static void count_survivors(const struct collector_reading *before,
                            const struct collector_reading *after, struct collection *collection)
{
    for (int i = 0; i < GENERATIONS_READ; i++) {
        uint64_t bytes = after->generations[i].bytes;
        uint64_t spared = i > collection->generation ? before->generations[i].bytes : 0;
        collection->heap += bytes;
        if (i < GENERATIONS_READ - 1)
            collection->survived += bytes - MIN(spared, bytes);
    }
}

/* They share the time equally, unless the first was seen to take more than its share. */
static void tell_apart(const struct collector_reading *before,
                       const struct collector_reading *after, collection_vector *out)
{
    uint64_t count = after->count - before->count, left = after->pause - before->pause;
    int oldest = oldest_collected(before, after);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t seen = i ? 0 : MIN(after->first_lasted, left);
        struct collection collection = {
            .start = after->ended - MIN(left, after->ended),
            .pause = MAX(left / (count - i), seen),
            .count = 1,
            .generation = count == 1 || oldest == 0 ? oldest : GENERATION_UNKNOWN,
        };
        if (count == 1 && oldest != GENERATION_UNKNOWN)
            count_survivors(before, after, &collection);
        left -= collection.pause;
        vector_push(out, collection);
    }
}

void collection_log_note(struct collection_log *log, const struct collector_reading *reading,
                         collection_vector *out)
{
    const struct collector_reading *last = &log->last;
    if (log->has_reading && reading->count > last->count) {
        /* A program may reset its total. */
        log->last.pause = reading->pause < last->pause ? 0 : last->pause;
        uint64_t count = reading->count - last->count, pause = reading->pause - last->pause;
        if (count <= MOST_TOLD_APART)
            tell_apart(last, reading, out);
        else
            vector_push(out, (struct collection){reading->ended - MIN(pause, reading->ended), pause,
                                                 count, GENERATION_UNKNOWN});
    }
    log->has_reading = true;
    log->last = *reading;
    log->sighted.count = 0;
    log->collector = 0;
}

void collection_log_sight(struct collection_log *log, int32_t tid, uint64_t time, uint64_t period,
                          bool is_collecting)
{
    if (!is_collecting && tid == log->collector)
        log->collector = 0;
    if (!is_collecting || !log->has_reading || time <= log->last.taken)
        return;
    if (tid != log->collector) {
        if (log->sighted.count == MOST_TOLD_APART)
            return;
        vector_push(&log->sighted,
                    (struct collection){time - MIN(period / 2, time), 0, 1, GENERATION_UNKNOWN});
    }
    log->collector = tid;
    struct collection *collection = vector_last(&log->sighted);
    collection->pause = MAX(time + period / 2, collection->start) - collection->start;
}

void collection_log_end(struct collection_log *log, collection_vector *out)
{
    vector_each (collection, &log->sighted)
        vector_push(out, *collection);
    collection_log_deinit(log);
}
