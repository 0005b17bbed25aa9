#include "analysis/measure.h"
#include "report/read/builder.h"
#include "report/read/folded.h"
#include "tests/profile/examples.h"

static struct error *try_to_read(const char *text, size_t size)
{
    AUTO_PROFILE struct profile *profile = NULL;
    return example_read(&reader_folded, text, size, &profile);
}

#define READ(text) try_to_read(text, sizeof(text) - 1)

static bool has_note(const char *text, const char *part)
{
    AUTO_PROFILE struct profile *profile = example_of(text);
    vector_each (note, &profile->notes)
        if (strstr(*note, part))
            return true;
    return false;
}

static struct error *read_inclusive(const char *text, struct profile **profile)
{
    AUTO_STREAM struct stream stream = stream_of(-1, text, strlen(text));
    return reader_folded.read(&stream, &(struct read_options){.is_inclusive = true}, profile);
}

TEST(other_tools_files_are_read)
{
    struct profile *profile =
        example_of("\xef\xbb\xbf# comment\r\na;b 1\r\n\r\n  \n a;b\t2 \ra;step 2   4.0\n"
                   "#:G1 8\nnone 0\n;a 16");
    CHECK_EQUAL(profile->events.items[0].samples, 31);
    CHECK_EQUAL(profile->notes.count, 0);
    example_check(profile, "[unknown];a 16\n#:G1 8\na;step 2 4\na;b 3\n");
}

TEST(a_bad_line_is_named)
{
    CHECK_FAILS(READ("a 1\r\n\r\nb\r\n"), "line 3: no count");
    CHECK_FAILS(READ("a -1\n"), "line 1: the count is negative");
    CHECK_FAILS(READ("a 1,234\n"), "line 1: the count 1,234 is unclear");
    CHECK_FAILS(READ("a 1\nb\0 1\n"), "line 2: a NUL");
    CHECK_FAILS(READ("a 99999999999999999999999999999999999999999\n"), "add up");
    CHECK_FAILS(READ("a 1e99999\n"), "add up");
    CHECK_FAILS(READ("a 9223372036854775807\nb 1\n"), "line 2: the counts add up");
}

TEST(a_stack_past_the_limit_is_refused)
{
    AUTO_FREE char *text = allocate(MAX_READ_DEPTH + 3, 1);
    memset(text, ';', MAX_READ_DEPTH);
    text[MAX_READ_DEPTH] = ' ';
    text[MAX_READ_DEPTH + 1] = '1';
    CHECK_FAILS(try_to_read(text, MAX_READ_DEPTH + 2), "1,000,000 frames");
}

TEST(a_comment_may_end_in_a_number)
{
    example_check(example_of("# rate: 99\n#total 7\n  ## 2\n#<FUNCTION F> 3\n#:G1;a 2\n"),
                  "#<FUNCTION F> 3\n#:G1;a 2\n");
    CHECK(has_note("a 1\n#a;b 2\n", "line 2 looks like a stack"));
}

TEST(fractions_keep_their_shares)
{
    example_check(example_of("a 2\nb 0.4\nb .4\nc 1.5d0\n"), "a 2000\nc 1500\nb 800\n");
    example_check(example_of("a 0.5\nb 2e-05\n"), "a 500000\nb 20\n");
    example_check(example_of("a 0.30000000000000004\nb 1E2\n"), "b 100000\na 300\n");
    CHECK(has_note("a 0.5\n", "multiplied by 1,000"));
}

TEST(two_files_come_to_one_scale)
{
    struct profile *whole = example_of("a 2\n"), *fine = example_of("a 0.00025\n");
    CHECK_FAILS(event_check_alike(whole, fine), "samples x 1000000");
    event_match_scales(whole, fine);
    CHECK_OK(event_check_alike(whole, fine));
    example_check(whole, "a 2000000\n");
    example_check(fine, "a 250\n");
}

TEST(two_columns_are_two_profiles)
{
    static const char text[] = "# before after\nm;a 6 0\nm;step 1 0 4\nm;b\t1\t2\n";
    CHECK_FAILS(READ(text), "two columns");
    AUTO_STREAM struct stream stream = stream_of(-1, text, strlen(text));
    struct profile *profiles[FOLDED_COLUMNS];
    CHECK_OK(folded_read_columns(&stream, &(struct read_options){0}, profiles));
    example_check(profiles[0], "m;a 6\nm;b 1\n");
    example_check(profiles[1], "m;step 1 4\nm;b 2\n");
}

TEST(names_may_end_in_numbers)
{
    static const char *const texts[] = {"m;step 1 9\n", "m;step 1 9\nm;step 2 3\n",
                                        "a;phase 1 9\nb;phase 1 3\n", "a 1 9\nb 2 3\nc 1\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        example_check(example_of(texts[i]), texts[i]);
    example_check(example_of("a 1\t9\nb 2\t3\n"), "a 1 9\nb 2 3\n");
}

TEST(inclusive_counts_become_self_counts)
{
    static const char text[] = "m;a;c 30\nm 90\nm;a 50\nm;b 38\n";
    CHECK(has_note(text, "look inclusive"));
    struct profile *profile = NULL;
    CHECK_OK(read_inclusive(text, &profile));
    CHECK_EQUAL(profile->notes.count, 0);
    CHECK_EQUAL(profile->events.items[0].samples, 90);
    example_check(profile, "m 2\nm;a 20\nm;a;c 30\nm;b 38\n");
    CHECK_OK(read_inclusive("m 9\nm;unlisted;a 5\n", &profile));
    example_check(profile, "m 4\nm;unlisted;a 5\n");
    CHECK_FAILS(read_inclusive("m 4\nm;a 5\n", &profile), "m has 4, and its callees have 5");
}

TEST(self_counts_do_not_look_inclusive)
{
    static const char *const texts[] = {"a 50\nb 30\nc 20\n", "m 60\nm;a 40\n",
                                        "m 50\nm;a 30\nm;a;b 20\n", "m 1\nm;a 1\nm;a;b 1\n",
                                        "m;a 60\nm;a;b 50\nm;c 40\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CHECK(!has_note(texts[i], "inclusive"));
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        AUTO_FREE char *text = example_written(&format_folded, profile, NULL);
        CHECK(!has_note(text, "inclusive"));
    }
}
