#include "report/folded.h"
#include "tests/profile/examples.h"

static struct error *feed(const char *text, size_t size)
{
    AUTO_FOLDED_READER struct folded_reader *reader = folded_reader_create();
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(folded_reader_feed(reader, text, size));
    return folded_reader_finish(reader, &profile);
}

#define FEED(text) feed(text, sizeof(text) - 1)

TEST(other_tools_files_are_read_however_they_arrive)
{
    static const char text[] = "\xef\xbb\xbf# comment\r\na;b 1\r\n\r\n  \na;b\t2 \ra;step 2   4.0\n"
                               "#:G1 8\nnone 0\n;a 16";
    for (size_t step = 1; step < sizeof text; step++) {
        AUTO_FOLDED_READER struct folded_reader *reader = folded_reader_create();
        for (size_t at = 0; at < strlen(text); at += step)
            CHECK_OK(folded_reader_feed(reader, text + at, MIN(step, strlen(text) - at)));
        struct profile *profile = NULL;
        CHECK_OK(folded_reader_finish(reader, &profile));
        CHECK_EQUAL(profile->events.items[0].samples, 31);
        example_check(profile, "[unknown];a 16\n#:G1 8\na;step 2 4\na;b 3\n");
    }
}

TEST(a_bad_line_is_named)
{
    CHECK_FAILS(FEED("a 1\r\n\r\nb\r\n"), "line 3: no count");
    CHECK_FAILS(FEED("a -1\n"), "line 1: no count");
    CHECK_FAILS(FEED("a 1\nb\0 1\n"), "line 2: a NUL");
    CHECK_FAILS(FEED("a 99999999999999999999999999999999999999999\n"), "add up");
    CHECK_FAILS(FEED("a 9223372036854775807\nb 1\n"), "line 2: the counts add up");
}

TEST(a_stack_past_the_limit_is_refused)
{
    AUTO_FREE char *text = allocate(MAX_FOLDED_DEPTH + 3, 1);
    memset(text, ';', MAX_FOLDED_DEPTH);
    text[MAX_FOLDED_DEPTH] = ' ';
    text[MAX_FOLDED_DEPTH + 1] = '1';
    CHECK_FAILS(feed(text, MAX_FOLDED_DEPTH + 2), "1,000,000 frames");
}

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

TEST(writing_then_reading_keeps_every_count_or_weight)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        struct format_options options = {.weights = seed % 2};
        AUTO_FREE char *text = example_written(&format_folded, profile, &options);
        AUTO_PROFILE struct profile *again = example_of(text);
        struct amount total = profile_total(profile);
        CHECK_EQUAL(profile_total(again).count, options.weights ? total.weight : total.count);
        AUTO_FREE char *text_again = example_written(&format_folded, again, NULL);
        CHECK_EQUAL(strlen(text_again), strlen(text));
    }
}
