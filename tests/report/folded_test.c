#include "tests/profile/examples.h"

TEST(names_that_are_written_alike_share_a_line)
{
    struct profile *profile = profile_create();
    const struct function functions[] = {
        {"(LAMBDA NIL)", .line = 1}, {"(LAMBDA NIL)", .line = 2}, {"a;\nb"}, {"a;\tb"}};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct frame frame = {profile_function(profile, &functions[i]), NO_INDEX};
        uint32_t stack = profile_stack(profile, NO_INDEX, profile_frame(profile, &frame));
        profile_add(profile, &(struct tally){stack, .count = i + 1, .weight = i + 1});
    }
    example_check(profile, "a； b 7\n(LAMBDA NIL) 3\n");
}

TEST(byte_order_mark_in_a_name_does_not_make_its_line_a_comment)
{
    struct profile *profile = profile_create();
    uint32_t frame = profile_named_frame(profile, "\xef\xbb\xbf# a", FUNCTION_LISP);
    profile_add(profile,
                &(struct tally){profile_stack(profile, NO_INDEX, frame), .count = 4, .weight = 4});
    example_check(profile, " ＃ a 4\n");
}

static struct profile *with_weights(uint64_t first, uint64_t second)
{
    struct profile *profile = example_of("a 10\nb 90\n");
    profile->tallies.items[0].weight = first;
    profile->tallies.items[1].weight = second;
    return profile;
}

TEST(weights_are_written_where_counts_would_give_other_shares)
{
    example_check(with_weights(9000, 9000), "b 9000\na 9000\n");
    example_check(with_weights(9000, 0), "a 9000\n");
    example_check(with_weights(1000, 9000), "b 90\na 10\n");
    example_check(with_weights(100001, 899999), "b 90\na 10\n");
    example_check(with_weights(0, 0), "b 90\na 10\n");
}

TEST(allocation_is_always_written_in_bytes)
{
    struct profile *profile = with_weights(1000, 9000);
    profile->events.items[0].unit = UNIT_BYTES;
    example_check(profile, "b 9000\na 1000\n");
}
