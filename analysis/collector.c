/*
 * A collection has a fixed cost of a few milliseconds, for its roots, and copies what survives at a
 * nanosecond or a few a byte. A larger nursery makes collections rarer. That saves their fixed
 * cost, and the copying of data that would have died meanwhile, but not that of data which stays.
 */
#include "analysis/collector.h"

#include "profile/marker.h"

enum {
    /* A collection is put down to copying if it has so many survivors, and is no slower. */
    MANY_BYTES = 4 << 20,
    SLOWEST_COPY = 50, /* nanoseconds a byte */
    /* The survivors are taken to die if the heap grows by less than a part of all that is copied.
     */
    STEADY_COLLECTIONS = 8,
    YOUNG_GENERATIONS = 2, /* those that a full nursery sets off; a program may ask for more */
    GROWTH_PARTS = 10,
};

static bool is_collection(const struct marker *marker)
{
    return strcmp(marker->name, MARKER_COLLECTION) == 0;
}

static bool copies(const struct marker *marker)
{
    return marker->survived >= MANY_BYTES && marker->duration / SLOWEST_COPY <= marker->survived;
}

/* Older generations hold garbage until their turn, so the heap's size is that at its lowest. */
static uint64_t least_heap(const struct profile *profile, size_t from, size_t to)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = from; i < to; i++)
        if (is_collection(&profile->markers.items[i]) && profile->markers.items[i].heap)
            least = MIN(least, profile->markers.items[i].heap);
    return least;
}

static enum collector_cost cost_of(const struct profile *profile)
{
    uint64_t known = 0, copying = 0, copied = 0, count = 0, young = 0, young_time = 0;
    size_t first = 0, last = 0;
    for (size_t i = 0; i < profile->markers.count; i++) {
        const struct marker *marker = &profile->markers.items[i];
        if (!is_collection(marker) || !marker->heap)
            continue;
        known = amount_sum(known, marker->duration);
        if (!copies(marker))
            continue;
        copying = amount_sum(copying, marker->duration);
        copied = amount_sum(copied, marker->survived);
        if (marker->generations <= YOUNG_GENERATIONS) {
            young++;
            young_time = amount_sum(young_time, marker->duration);
        }
        first = count++ ? first : i;
        last = i;
    }
    if (!count || copying < known / 2)
        return COLLECTOR_RUNS_OFTEN;
    uint64_t early = profile->markers.items[first].heap;
    uint64_t late = least_heap(profile, last - (last - first) / 4, last + 1);
    bool grows = late > early && late - early >= copied / GROWTH_PARTS;
    return young >= STEADY_COLLECTIONS && young_time >= copying / 2 && !grows ? COLLECTOR_RECOPIES
                                                                              : COLLECTOR_COPIES;
}

struct collector_totals collector_totals(const struct profile *profile)
{
    struct collector_totals totals = {.cost = cost_of(profile)};
    vector_each (marker, &profile->markers) {
        if (!is_collection(marker))
            continue;
        totals.count++;
        totals.pause = amount_sum(totals.pause, marker->duration);
        if (!totals.slowest || marker->duration > totals.longest) {
            totals.slowest = marker;
            totals.longest = marker->duration;
        }
    }
    vector_each (sum, &profile->marker_sums) {
        if (!is_collection(sum) || !sum->count)
            continue;
        totals.count = amount_sum(totals.count, sum->count);
        totals.pause = amount_sum(totals.pause, sum->duration);
        totals.longest = MAX(totals.longest, sum->duration / sum->count);
    }
    return totals;
}
