#include "analysis/filter.h"
#include "analysis/merge.h"
#include "analysis/reshape.h"
#include "tests/profile/examples.h"
#include "util/clock.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char stacks[] = "main;APP::A;LIB:B;APP::A;LIB:C 40\n"
                             "main;APP::A;LIB:B 30\n"
                             "main;LIB:C 20\n"
                             "main;APP::D 9\n"
                             "idle 1\n";

TEST(focus_and_ignore_keep_or_drop_whole_stacks)
{
    AUTO_PROFILE struct profile *profile = example_of(stacks);
    struct profile *result = NULL;
    CHECK_OK(filter_focus(profile, LIST("c", "d"), &result));
    CHECK_EQUAL(result->events.items[0].samples, 69);
    example_check(result, "main;APP::A;LIB:B;APP::A;LIB:C 40\nmain;LIB:C 20\nmain;APP::D 9\n");
    CHECK_OK(filter_ignore(profile, LIST("b", "absent"), &result));
    CHECK_EQUAL(result->notes.count, 1);
    example_check(result, "main;LIB:C 20\nmain;APP::D 9\nidle 1\n");
    CHECK_FAILS(filter_focus(profile, LIST("absent"), &result), "no function");
}

TEST(a_package_gets_the_time_of_what_it_calls)
{
    AUTO_PROFILE struct profile *profile = example_of(stacks);
    struct profile *result = NULL;
    CHECK_OK(reshape_packages(profile, LIST("app"), &result));
    example_check(result, "APP::A 30\nAPP::A;APP::A 40\nAPP::D 9\n");
    CHECK_FAILS(reshape_packages(profile, LIST(":none"), &result), "no function of package");
}

TEST(stacks_are_folded_inverted_and_cut)
{
    AUTO_PROFILE struct profile *profile = example_of(stacks);
    example_check(
        reshape_fold_recursion(profile),
        "main;APP::A;LIB:C 40\nmain;APP::A;LIB:B 30\nmain;LIB:C 20\nmain;APP::D 9\nidle 1\n");
    example_check(reshape_max_depth(profile, 2),
                  "main;APP::A 70\nmain;LIB:C 20\nmain;APP::D 9\nidle 1\n");
    example_check(reshape_cut_small(profile, &(struct format_options){.min_percent = 30}),
                  "main 29\nmain;APP::A;LIB:B 30\nmain;APP::A;LIB:B;APP::A;LIB:C 40\n[other] 1\n");
    struct profile *result = NULL;
    CHECK_OK(reshape_invert(profile, 2, &result));
    example_check(result,
                  "LIB:C;APP::A 40\nLIB:C;main 20\nLIB:B;APP::A 30\nAPP::D;main 9\nidle 1\n");
}

TEST(a_caller_does_not_inherit_the_calls_of_frames_that_are_cut)
{
    AUTO_PROFILE struct profile *profile = example_of("APP::A 2\nAPP::A;APP::B 100\n");
    profile->counts_calls = true;
    AUTO_PROFILE struct profile *cut = reshape_max_depth(profile, 1);
    CHECK_EQUAL(profile_total(cut).count, 2);
    CHECK_EQUAL(profile_total(cut).weight, 102);
}

TEST(thinning_keeps_each_share)
{
    AUTO_PROFILE struct profile *profile = example_of("a 6000\nb 3000\nc 999\nd 1\n");
    example_check(filter_thin(profile, 10), "a 6\nb 3\nc 1\n");
}

/* Checks PROFILE and destroys it. Returns its total. */
static struct amount total_of(struct profile *profile)
{
    example_check_sound(profile);
    struct amount total = profile_total(profile);
    profile_destroy(profile);
    return total;
}

TEST(reshaping_conserves_counts_and_weights)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        struct profile *results[] = {
            NULL,
            NULL,
            reshape_fold_recursion(profile),
            reshape_offsets(profile),
            reshape_max_depth(profile, 1 + seed % 5),
            reshape_cut_small(profile, &(struct format_options){.min_percent = (double)seed}),
        };
        CHECK_OK(reshape_invert(profile, UINT32_MAX, &results[0]));
        CHECK_OK(reshape_packages(profile, LIST("app", "lib"), &results[1]));
        for (size_t i = 0; i < COUNT_OF(results); i++) {
            struct amount total = total_of(results[i]);
            CHECK_EQUAL(total.count, profile_total(profile).count);
            CHECK_EQUAL(total.weight, profile_total(profile).weight);
        }
    }
}

TEST(choices_that_complement_each_other_add_up)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        struct amount total = profile_total(profile);
        struct profile *some = NULL, *rest = NULL;
        CHECK_OK(filter_focus(profile, LIST("b"), &some));
        CHECK_OK(filter_ignore(profile, LIST("b"), &rest));
        CHECK_EQUAL(total_of(some).weight + total_of(rest).weight, total.weight);
        CHECK_OK(filter_threads(profile, LIST("2"), &some));
        CHECK_OK(filter_threads(profile, LIST("3", "1"), &rest));
        CHECK_EQUAL(some->spans.count + rest->spans.count, profile->spans.count);
        CHECK_EQUAL(total_of(some).weight + total_of(rest).weight, total.weight);
        CHECK_EQUAL(total_of(filter_thin(profile, seed + 1)).count, seed + 1);
    }
}

/* Appends the functions of STACK from the outermost, going back wherever one comes again. */
static size_t naive_fold(const struct profile *profile, uint32_t stack, uint32_t *path)
{
    if (stack == NO_INDEX)
        return 0;
    size_t length = naive_fold(profile, profile->stacks.items[stack].parent, path), at = 0;
    while (at < length && path[at] != profile_stack_function(profile, stack))
        at++;
    path[at] = profile_stack_function(profile, stack);
    return at + 1;
}

TEST(folding_recursion_agrees_with_a_naive_model)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        AUTO_PROFILE struct profile *model = profile_create();
        AUTO_FREE uint32_t *path = allocate(profile->functions.count, sizeof *path);
        vector_each (tally, &profile->tallies) {
            uint32_t stack = NO_INDEX;
            for (size_t i = 0, length = naive_fold(profile, tally->stack, path); i < length; i++) {
                const char *name = profile->functions.items[path[i]].name;
                stack = profile_stack(model, stack, profile_named_frame(model, name, 0));
            }
            profile_add(model,
                        &(struct tally){stack, .count = tally->count, .weight = tally->weight});
        }
        AUTO_FREE char *expected = example_written(&format_folded, model, NULL);
        example_check(reshape_fold_recursion(profile), expected);
    }
}

TEST(a_merge_adds_amounts_and_lays_timelines_end_to_end)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *first = example_random(seed);
        AUTO_PROFILE struct profile *second = example_random(seed + 1);
        uint64_t count = profile_total(first).count + profile_total(second).count;
        size_t spans = first->spans.count + second->spans.count;
        CHECK_OK(profile_merge(first, second));
        CHECK_EQUAL(profile_total(first).count, count);
        CHECK_EQUAL(first->events.items[0].samples, count);
        CHECK_EQUAL(first->spans.count, spans);
        CHECK_EQUAL(first->duration, 2 * SECOND);
        CHECK_EQUAL(first->bucket_width, 2 * second->bucket_width);
        example_check_sound(first);
    }
}

TEST(different_events_are_not_merged)
{
    AUTO_PROFILE struct profile *timed = example_random(0);
    AUTO_PROFILE struct profile *counted = example_of("a 1\n");
    CHECK_FAILS(profile_merge(timed, counted), "cpu-clock");
}
