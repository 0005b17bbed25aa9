#include "profile/profile.h"
#include "tests/unit.h"
#include "util/clock.h"
#include "util/text.h"

TEST(a_long_run_widens_the_timeline_and_keeps_its_counts)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    uint32_t stack =
        profile_stack(profile, NO_INDEX, profile_named_frame(profile, "F", FUNCTION_LISP));
    for (uint64_t second = 0; second < 100000; second++) {
        uint32_t bucket = profile_bucket(profile, second * SECOND);
        profile_add(profile, &(struct tally){stack, .bucket = bucket, .count = 1, .weight = 10});
    }
    CHECK(profile->tallies.count > MAX_BUCKETS / 2 && profile->tallies.count <= MAX_BUCKETS);
    CHECK_EQUAL(profile_total(profile).count, 100000);
    CHECK_EQUAL(profile_total(profile).weight, 1000000);
}

TEST(only_anonymous_functions_are_told_apart_by_place)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    for (uint32_t line = 1; line <= 2; line++) {
        profile_function(profile, &(struct function){"APP::F", .file = "a.lisp", .line = line});
        profile_function(profile, &(struct function){"(COMMON-LISP:LAMBDA (X) :IN APP::F)",
                                                     .file = "a.lisp", .line = line});
    }
    CHECK_EQUAL(profile->functions.count, 3);
}

TEST(an_overlong_name_is_cut_between_characters)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    AUTO_BUFFER struct buffer name = {0};
    while (name.size <= MAX_NAME_BYTES)
        buffer_append_text(&name, "λ");
    const char *kept = profile_string(profile, name.bytes);
    CHECK(strlen(kept) <= MAX_NAME_BYTES && text_is_valid(kept, strlen(kept)));
    CHECK(text_ends_with(kept, "λ…"));
}
