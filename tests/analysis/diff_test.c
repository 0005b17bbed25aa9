#include "analysis/diff.h"
#include "tests/profile/examples.h"
#include "util/buffer.h"

#include <math.h>

/* EXPECTED lists the flagged functions, each with + or -. */
static void check_flagged(const char *before_text, const char *after_text, const char *expected)
{
    AUTO_PROFILE struct profile *before = example_of(before_text);
    AUTO_PROFILE struct profile *after = example_of(after_text);
    AUTO_DIFF struct diff *diff = NULL;
    CHECK_OK(diff_create((const struct profile *[]){before, after}, (const char *[]){"a", "b"},
                         &(struct diff_options){DIFF_DEFAULT_LIMITS}, &diff));
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        if (row->flagged)
            buffer_printf(&text, "%s%c", row->name, row->flagged->percent > 0 ? '+' : '-');
    }
    CHECK_TEXT(buffer_text(&text), expected);
}

static const char split[] = "m;a 6000\nm;b 3000\nm;c 1000\n";

TEST(only_the_function_that_changed_is_flagged_whatever_the_drift)
{
    static const char *const expected[] = {"a+", "b+", "c+", ""};
    for (int percent = 85; percent <= 120; percent += 5) {
        for (size_t slowed = 0; slowed < COUNT_OF(expected); slowed++) {
            double counts[] = {60 * percent, 30 * percent, 10 * percent, 0};
            counts[slowed] *= 1.3;
            AUTO_FREE char *after =
                format_string("m;a %.0f\nm;b %.0f\nm;c %.0f\n", counts[0], counts[1], counts[2]);
            check_flagged(split, after, expected[slowed]);
        }
    }
}

TEST(a_change_of_everything_beyond_drift_is_flagged)
{
    check_flagged(split, "m;a 10800\nm;b 5400\nm;c 1800\n", "a+b+c+");
    check_flagged("a 1000\n", "a 500\n", "a-");
}

TEST(few_samples_and_small_parts_are_not_flagged)
{
    check_flagged("a 10\nb 10\n", "a 20\nb 10\n", "");
    check_flagged("a 1000000\nb 1000000\nc 1000\n", "a 1100000\nb 1000000\nc 3000\n", "");
}

TEST(scatter_among_many_functions_widens_the_noise)
{
    static const char even[] = "a 9000\nb 9000\nc 9000\nd 9000\ne 9000\n";
    check_flagged(even, "a 8000\nb 8400\nc 9000\nd 9600\ne 11000\n", "");
    check_flagged(even, "a 9000\nb 9000\nc 9000\nd 9000\ne 11000\n", "e+");
    check_flagged(even, "a 2000\nb 4500\nc 9000\nd 18000\ne 27000\n", "e+d+a-b-");
}

TEST(what_stood_still_is_not_flagged_when_the_rest_got_faster)
{
    check_flagged(split, "m;a 6000\nm;b 2460\nm;c 820\n", "");
}

TEST(new_and_vanished_functions_are_flagged)
{
    check_flagged(split, "m;a 6000\nm;b 3000\nm;d 2000\n", "d+c-");
}

TEST(a_caller_that_uses_a_shared_function_more_is_flagged)
{
    check_flagged("m;a;spin 3000\nm;b;spin 3000\nm;c;spin 4000\n",
                  "m;a;spin 3900\nm;b;spin 3000\nm;c;spin 4000\n", "a+");
}

TEST(an_anonymous_function_matches_across_folders)
{
    check_flagged("(LAMBDA NIL :IN \"/one/a.lisp\") 900\n",
                  "(LAMBDA NIL :IN \"/two/a.lisp\") 900\n", "");
}
