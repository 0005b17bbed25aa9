/* Each format that is both written and read gives back the same stacks and weights. */
#include "tests/profile/examples.h"

static const char *const pieces[] = {"APP::F",    "(LAMBDA (X) :IN \"a b\")",
                                     "a;b",       "#",
                                     "# 1",       "#:G",
                                     "λ→𝔽",       "\"\\",
                                     "<b>&",      " 12",
                                     "1.5: x:",   "{",
                                     "+0x1f (/a)"};

/* Its names are awkward, and its periods are equal for every third seed. */
static struct profile *awkward_profile(uint64_t seed)
{
    struct profile *profile = example_random(seed);
    uint64_t state = seed;
    profile->spans.count = 0;
    for (size_t i = 1; i < profile->functions.count; i++) {
        AUTO_FREE char *name =
            format_string("%s%zu%s", pieces[unit_random(&state) % COUNT_OF(pieces)], i,
                          pieces[unit_random(&state) % COUNT_OF(pieces)]);
        profile->functions.items[i].name = profile_string(profile, name + (*name == ' '));
    }
    vector_each (tally, &profile->tallies)
        tally->weight =
            tally->count *
            (seed % 3 ? 1 + (unit_random(&state) >> 12) % (UINT64_C(1) << seed % 50) : 1000);
    profile->events.items[0].unit = seed % (UNIT_BYTES + 1);
    return profile;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Each stack with its weight or its count, in order of text. */
static char *stacks_of(const struct profile *profile, bool weights)
{
    AUTO_FREE char *text =
        example_written(&format_folded, profile, &(struct format_options){.weights = weights});
    AUTO_VECTOR VECTOR(char *) lines = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        vector_push(&lines, line);
    vector_sort(&lines, compare_lines);
    struct buffer sorted = {0};
    vector_each (line, &lines)
        buffer_printf(&sorted, "%s\n", *line);
    return buffer_take(&sorted);
}

static void check_round_trips(const struct format *format, const struct reader *reader)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = awkward_profile(seed);
        const struct format_options options = {.weights = seed % 2};
        AUTO_FREE char *bytes = NULL;
        size_t size;
        FILE *out = open_memstream(&bytes, &size);
        CHECK_OK(format->write(profile, &options, out));
        fclose(out);
        AUTO_PROFILE struct profile *again = NULL;
        CHECK_OK(example_read(reader, bytes, size, &again));
        example_check_sound(again);
        CHECK_EQUAL(again->notes.count, 0);

        /* pprof has room for both numbers. With equal periods, the others give counts by default.
         */
        bool has_both = format == &format_pprof;
        AUTO_FREE char *expected = stacks_of(profile, options.weights || has_both);
        AUTO_FREE char *actual = stacks_of(again, true);
        CHECK_TEXT(actual, expected);
        if (has_both)
            CHECK_EQUAL(profile_total(again).count, profile_total(profile).count);
        if (format != &format_folded)
            CHECK_EQUAL(again->threads.count, profile->threads.count);
    }
}

TEST(folded_reads_back)
{
    check_round_trips(&format_folded, &reader_folded);
}

TEST(pprof_reads_back)
{
    check_round_trips(&format_pprof, &reader_pprof);
}

TEST(speedscope_reads_back)
{
    check_round_trips(&format_speedscope, &reader_speedscope);
}

TEST(a_trace_reads_back_from_speedscope)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        AUTO_FREE char *text = example_written(&format_speedscope, profile, NULL);
        AUTO_PROFILE struct profile *again = NULL;
        CHECK_OK(example_read(&reader_speedscope, text, strlen(text), &again));
        example_check_sound(again);
        AUTO_FREE char *text_again = example_written(&format_speedscope, again, NULL);
        CHECK_TEXT(text_again, text);
    }
}
