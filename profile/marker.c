#include "profile/marker.h"

static void add_to_sum(struct profile *profile, struct marker more)
{
    vector_each (sum, &profile->marker_sums) {
        if (sum->name == more.name && sum->thread == more.thread) {
            sum->count = amount_sum(sum->count, more.count);
            sum->duration = amount_sum(sum->duration, more.duration);
            return;
        }
    }
    const char *other = profile_string(profile, "other");
    more = (struct marker){more.name, more.thread, 0, more.duration, more.count};
    if (profile->marker_sums.count < MAX_MARKERS || (more.name == other && more.thread == NO_INDEX))
        vector_push(&profile->marker_sums, more);
    else
        add_to_sum(profile, (struct marker){other, NO_INDEX, 0, more.duration, more.count});
}

void marker_add(struct profile *profile, struct marker marker)
{
    marker.name = profile_masked_string(profile, marker.name);
    if (marker.count)
        add_to_sum(profile, marker);
    else
        vector_push(&profile->markers, marker);
    if (profile->markers.count == (size_t)2 * MAX_MARKERS)
        markers_settle(profile);
}

static int compare_starts(const void *first, const void *second)
{
    const struct marker *a = first, *b = second;
    int order = COMPARE(a->start, b->start) ?: COMPARE(b->duration, a->duration);
    return order ?: strcmp(a->name, b->name) ?: COMPARE(a->thread, b->thread);
}

/* While markers are being ranked, `count` is the rank of each among those of its name. */
static int compare_ranks(const void *first, const void *second)
{
    const struct marker *a = first, *b = second;
    return COMPARE(a->count, b->count) ?: COMPARE(b->duration, a->duration) ?: compare_starts(a, b);
}

void markers_settle(struct profile *profile)
{
    CLEANUP(word_map_deinit) struct word_map ranks = {0};
    vector_sort(&profile->markers, compare_ranks);
    vector_each (marker, &profile->markers)
        marker->count = word_map_put(&ranks, (uintptr_t)marker->name)->number++;
    vector_sort(&profile->markers, compare_ranks);
    for (size_t i = 0; i < profile->markers.count; i++) {
        profile->markers.items[i].count = i >= MAX_MARKERS;
        if (i >= MAX_MARKERS)
            add_to_sum(profile, profile->markers.items[i]);
    }
    profile->markers.count = MIN(profile->markers.count, MAX_MARKERS);
    vector_sort(&profile->markers, compare_starts);
}
