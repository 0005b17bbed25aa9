#include "profile/durations.h"
#include "tests/unit.h"
#include "util/clock.h"
#include "util/hash.h"

TEST(a_duration_lies_in_its_class_and_the_class_is_known_by_its_text)
{
    for (uint64_t seed = 0; seed < 10000; seed++) {
        uint64_t duration = hash_word(seed) % SECOND >> seed % 20 << seed % 7;
        unsigned class = duration_class(duration);
        CHECK(duration_class_start(class) <= duration);
        CHECK(duration <= duration_class_start(class + 1));
        CHECK_EQUAL(duration_class_of_text(duration_class_text(class).text), class);
    }
    CHECK_TEXT(duration_class_text(duration_class(11 * MILLISECOND)).text, "10-12 ms");
    CHECK_EQUAL(duration_class_of_text("soon"), NO_INDEX);
}

TEST(many_spans_take_few_bins_and_keep_their_quantiles)
{
    enum { SPANS = 100000, STEP = 1000 };
    AUTO_PROFILE struct profile *profile = profile_create();
    for (uint64_t time = STEP; time <= (uint64_t)SPANS * STEP; time += STEP)
        durations_add(profile,
                      (struct duration_bin){
                          .name = "a", .from = time, .count = 1, .total = time, .longest = time});
    CHECK(profile->durations.count < 1000);
    AUTO_VECTOR span_statistics_vector found = durations_statistics(profile);
    CHECK_EQUAL(found.count, 1);
    CHECK_EQUAL(found.items[0].count, SPANS);
    CHECK_EQUAL(found.items[0].longest, 100 * MILLISECOND);
    CHECK(found.items[0].median > 48 * MILLISECOND && found.items[0].median < 52 * MILLISECOND);
    CHECK(found.items[0].p99 > 96 * MILLISECOND && found.items[0].p99 <= 100 * MILLISECOND);
}
