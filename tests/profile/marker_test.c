#include "profile/marker.h"

#include "tests/unit.h"

TEST(the_longest_of_each_name_are_kept_and_the_totals_stay_exact)
{
    enum { COUNT = 10007, SHORT_ONES = 10 };
    AUTO_PROFILE struct profile *profile = profile_create();
    for (uint64_t i = 0; i < SHORT_ONES; i++)
        marker_add(profile, (struct marker){"gc", NO_INDEX, i, 1});
    /* COUNT is prime, so this gives each duration from 100 up once, in a mixed order. */
    for (uint64_t i = 0; i < COUNT; i++)
        marker_add(profile, (struct marker){"request", NO_INDEX, i, 100 + i * 4001 % COUNT});
    markers_settle(profile);

    CHECK_EQUAL(profile->markers.count, MAX_MARKERS);
    CHECK_EQUAL(profile->marker_sums.count, 1);
    struct marker all = profile->marker_sums.items[0];
    vector_each (marker, &profile->markers) {
        CHECK(marker == profile->markers.items || marker[-1].start <= marker->start);
        if (strcmp(marker->name, "gc") == 0)
            continue;
        CHECK(marker->duration >= 100 + COUNT - (MAX_MARKERS - SHORT_ONES));
        all.count++;
        all.duration += marker->duration;
    }
    CHECK_EQUAL(all.count, COUNT);
    CHECK_EQUAL(all.duration, 100 * COUNT + COUNT * (COUNT - 1) / 2);
}

TEST(the_sums_are_bounded_too)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    for (uint32_t thread = 0; thread < 3 * MAX_MARKERS; thread++)
        marker_add(profile, (struct marker){"request", thread, 0, 5, 1});
    CHECK_EQUAL(profile->marker_sums.count, MAX_MARKERS + 1);
    CHECK_TEXT(vector_last(&profile->marker_sums)->name, "other");
    CHECK_EQUAL(vector_last(&profile->marker_sums)->count, 2 * MAX_MARKERS);
}
