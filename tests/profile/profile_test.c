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

TEST(widening_gradually_hides_no_tally_and_ends_as_widening_at_once_does)
{
    enum { SAMPLES = 140000, THREADS = 1000 };
    AUTO_PROFILE struct profile *sudden = profile_create();
    AUTO_PROFILE struct profile *gradual = profile_create();
    for (uint32_t i = 0; i < SAMPLES; i++) {
        /* The last one comes after a pause, while tallies are still set aside. */
        uint64_t time = i + 1 < SAMPLES ? i * (MILLISECOND / 64) : 60 * SECOND;
        struct tally tally = {.thread = i % THREADS, .count = 1, .weight = i};
        tally.bucket = profile_bucket(sudden, time);
        profile_add(sudden, &tally);
        CHECK_EQUAL(profile_bucket_gradually(gradual, time), tally.bucket);
        profile_add(gradual, &tally);
    }
    CHECK(profile_total(gradual).count < SAMPLES);
    uint64_t seen = 0;
    profile_each_tally(tally, gradual) seen += tally->count;
    CHECK_EQUAL(seen, SAMPLES);

    profile_settle(gradual);
    CHECK_EQUAL(gradual->tallies.count, sudden->tallies.count);
    AUTO_FREE uint64_t *weights = allocate(MAX_BUCKETS, THREADS * sizeof *weights);
    vector_each (tally, &sudden->tallies)
        weights[tally->bucket * THREADS + tally->thread] = tally->weight;
    vector_each (tally, &gradual->tallies)
        CHECK_EQUAL(tally->weight, weights[tally->bucket * THREADS + tally->thread]);
}

TEST(a_stack_is_found_again_wherever_it_lies_from_its_parent)
{
    static const struct stack stacks[] = {{NO_INDEX, 7}, {0, 7}, {1, 8}, {0, 8}, {NO_INDEX, 8},
                                          {4, 7},        {2, 7}, {3, 8}, {7, 8}};
    AUTO_PROFILE struct profile *profile = profile_create();
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < COUNT_OF(stacks); i++)
            CHECK_EQUAL(profile_stack(profile, stacks[i].parent, stacks[i].frame), i);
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

TEST(top_level_forms_of_one_name_are_told_apart_by_their_lines)
{
    static const char *const names[] = {"\"top level form\"", "(SB-C::TOP-LEVEL-FORM (PROGN #))",
                                        "(COMMON-LISP:FLET APP::THUNK :IN \"a.lisp\")"};
    AUTO_PROFILE struct profile *profile = profile_create();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (uint32_t line = 1; line <= 2; line++)
            profile_function(profile, &(struct function){names[i], .file = "a.lisp", .line = line});
    CHECK_EQUAL(profile->functions.count, 2 * COUNT_OF(names));
}
