#include "report/summary.h"
#include "tests/profile/examples.h"
#include "util/text.h"

static const char stacks[] = "main;APP::F;APP::F 6\nmain;APP::F;g 3\nmain;g 1\n";

static void check_report(const struct format *format, const struct profile *profile,
                         struct format_options options, const char *expected)
{
    AUTO_FREE char *text = example_written(format, profile, &options);
    CHECK_TEXT(strstr(text, "\n\n") + 2, expected);
}

TEST(flat_counts_recursion_once)
{
    AUTO_PROFILE struct profile *profile = example_of(stacks);
    check_report(&format_flat, profile, (struct format_options){0},
                 "  Self%  Self   Total% Total  Function\n"
                 "  60.0%     6    90.0%     9  APP::F\n"
                 "  40.0%     4    40.0%     4  g\n"
                 "   0.0%     0   100.0%    10  main\n");
}

TEST(small_rows_are_left_out_and_the_others_stay_exact)
{
    AUTO_PROFILE struct profile *profile = example_of(stacks);
    check_report(&format_tree, profile, (struct format_options){.min_count = 4},
                 "  Self%  Self   Total% Total  Function\n"
                 "   0.0%     0   100.0%    10  main\n"
                 "   0.0%     0    90.0%     9    APP::F\n"
                 "  60.0%     6    60.0%     6      APP::F\n");
}

TEST(graph_puts_a_function_between_its_callers_and_callees)
{
    AUTO_PROFILE struct profile *profile = example_of(stacks);
    AUTO_FREE char *text = example_written(&format_graph, profile, NULL);
    CHECK(strstr(text, "\n\n"
                       "   0.0%     0    90.0%     9      <- main\n"
                       "  60.0%     6    60.0%     6      <- APP::F\n"
                       "  60.0%     6    90.0%     9  APP::F\n"
                       "  60.0%     6    60.0%     6      -> APP::F\n"
                       "  30.0%     3    30.0%     3      -> g\n\n"));
}

TEST(counts_of_calls_have_their_own_columns)
{
    AUTO_PROFILE struct profile *profile = example_of("A::F 2\nA::F;A::G 1000\n");
    profile->counts_calls = true;
    profile->events.items[0].unit = UNIT_NANOSECONDS;
    profile->tallies.items[0].weight = 3000000;
    profile->tallies.items[1].weight = 1000000;
    check_report(&format_flat, profile, (struct format_options){0},
                 "Function         Calls   %time      Sec/Call       Seconds  %total\n"
                 "A::F                 2   75.0%   0.001500000      0.003000  100.0%\n"
                 "A::G              1000   25.0%   0.000001000      0.001000   25.0%\n");
    check_report(&format_callers, profile, (struct format_options){.min_count = 3},
                 "Function  Caller         Calls   %time       Seconds  %total\n"
                 "A::G      A::F            1000   25.0%      0.001000   25.0%\n");
}

TEST(namesakes_are_told_apart_by_place)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    for (uint32_t line = 1; line <= 2; line++) {
        struct function lambda = {"(LAMBDA NIL)", .file = "/src/a.lisp", .line = line};
        struct frame frame = {profile_function(profile, &lambda), NO_INDEX};
        uint32_t stack = profile_stack(profile, NO_INDEX, profile_frame(profile, &frame));
        profile_add(profile, &(struct tally){stack, .count = 1, .weight = 1});
    }
    AUTO_FREE char *text = example_written(&format_flat, profile, NULL);
    CHECK(strstr(text, "(LAMBDA NIL)  at a.lisp:1\n") && strstr(text, "at a.lisp:2\n"));
}

static char *summary_of(const struct profile *profile)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    summary_write(profile, &(struct format_options){0}, out);
    fclose(out);
    return text;
}

TEST(the_summary_names_what_is_measured)
{
    static const struct {
        struct profile_event event;
        const char *start;
    } cases[] = {
        {{"cpu-clock", UNIT_NANOSECONDS}, "You are spending 90% of your time in APP::F\n"},
        {{"cycles:u", UNIT_EVENTS}, "You are spending 90% of your time in APP::F\n"},
        {{"alloc", UNIT_BYTES}, "You are spending 90% of your allocation in APP::F\n"},
        {{"page-faults", UNIT_EVENTS}, "You are spending 90% of your page-faults in APP::F\n"},
    };
    AUTO_PROFILE struct profile *profile = example_of(stacks);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        profile->events.items[0] = cases[i].event;
        AUTO_FREE char *text = summary_of(profile);
        CHECK(text_starts_with(text, cases[i].start));
    }
}

TEST(the_summary_counts_what_is_missing)
{
    AUTO_PROFILE struct profile *profile = example_of("a;[unknown] 2\n[truncated];a 3\n[lost] 5\n");
    profile->events.items[0].throttled = 7;
    profile->system_time = 1500000000;
    AUTO_FREE char *text = summary_of(profile);
    CHECK(strstr(text, "unknown code: 2\n") && strstr(text, "truncated stack: 3\n"));
    CHECK(strstr(text, "fewer): 5\n") && strstr(text, "it): 7\n") && strstr(text, "1.50 s\n"));
    AUTO_PROFILE struct profile *empty = example_of("");
    AUTO_FREE char *nothing = summary_of(empty);
    CHECK_TEXT(nothing, "The profile has no samples.\n");
}
