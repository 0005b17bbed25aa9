#include "cli/doctor/judge.h"

#include "tests/unit.h"

#include <ctype.h>
#include <string.h>

/* Names that start with a colon are the self-test's, and those in lower case are C's. */
static void add(struct profile *profile, int32_t tid, const char *folded, uint64_t count)
{
    AUTO_FREE char *names = copy_string(folded);
    uint32_t stack = NO_INDEX;
    char *rest = names;
    for (const char *word; (word = strsep(&rest, ";"));) {
        AUTO_FREE char *name = format_string("%s%s", *word == ':' ? "SELF-TEST:" : "", word);
        enum function_kind kind = *word == '['     ? FUNCTION_UNKNOWN
                                  : islower(*word) ? FUNCTION_FOREIGN
                                                   : FUNCTION_LISP;
        stack = profile_stack(profile, stack, profile_named_frame(profile, name, kind));
    }
    uint32_t thread = profile_thread(profile, 1, tid, "");
    profile_add(profile,
                &(struct tally){.stack = stack, .thread = thread, .count = count, .weight = count});
}

static const struct check *check_of(const char *function)
{
    const struct check *check = checks;
    while (strcmp(check->function, function) != 0)
        check++;
    return check;
}

static const struct second_stack_layout of_ccl = {0}, of_aarch64 = {.grows_up = true};

/* Half of the samples have the right stack, and half have FOLDED. */
static bool passes_with(const char *function, const char *folded,
                        const struct second_stack_layout *second_stack)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    AUTO_FREE char *right = format_string("start;:RUN-CHECK;:%s-CALLER;:%s;f", function, function);
    add(profile, 1, "main;[unknown]", 1000);
    add(profile, 2, right, 100);
    add(profile, 2, folded, 100);
    struct judgement judgement = judge_check(profile, check_of(function), second_stack);
    CHECK_EQUAL(judgement.all, 200);
    CHECK_EQUAL(judgement.wrong_stack == NO_INDEX, judgement_passes(&judgement));
    return judgement_passes(&judgement);
}

TEST(the_judge_passes_whole_stacks)
{
    CHECK(passes_with("PROLOGUE", ":RUN-CHECK;:PROLOGUE-CALLER;:PROLOGUE;:PROLOGUE-CALLEE", NULL));
    CHECK(passes_with("DEEP", ":RUN-CHECK;:DEEP-CALLER;:DEEP;:DEEP;:DEEP;:DEEP-CALLEE", NULL));
    CHECK(passes_with("ASLEEP", ":RUN-CHECK;:ASLEEP-CALLER;:ASLEEP;CL:SLEEP;nanosleep", NULL));
}

TEST(the_judge_fails_each_kind_of_wrong_stack)
{
    static const char *const wrong[][2] = {
        {"MANY-VALUES", ":RUN-CHECK;:MANY-VALUES-CALLER;:MANY-VALUES-CALLEE"},
        {"IN-C", "srand"},
        {"IN-C", ":IN-C;srand"},
        {"IN-C", "[truncated];srand"},
        {"IN-C", "[truncated];:IN-C-CALLER;srand"},
        {"IN-C", "[truncated];:CONSING;srand"},
        {"IN-C", "[truncated];:IN-C"},
        {"ROUTINE", ":RUN-CHECK;:ROUTINE-CALLER;sp_rplaca"},
        {"ROUTINE", "[truncated];:ROUTINE;sp_rplaca"},
        {"PROLOGUE", ":RUN-CHECK;:PROLOGUE-CALLER;:PROLOGUE;[unknown];:PROLOGUE-CALLEE"},
        {"PROLOGUE", ":RUN-CHECK;:PROLOGUE-CALLER;:PROLOGUE;APP::F;:PROLOGUE-CALLEE"},
        {"PROLOGUE", ":RUN-CHECK;:PROLOGUE-CALLER;:PROLOGUE;:PROLOGUE;:PROLOGUE-CALLEE"},
        {"CONSING", "signal_handler;gc"},
        {"ASLEEP", "nanosleep"},
        {"DEEP", "[truncated];:DEEP;:DEEP;:DEEP-CALLEE"},
        {"MOVED-CODE", ":RUN-CHECK;:MOVED-CODE-CALLER;:MOVED-CODE;:NEW-CODE-CALLEE"},
        {"MOVED-CODE", ":RUN-CHECK;:MOVED-CODE-CALLER;:MOVED-CODE;[unknown]"},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        CHECK_TEXT(passes_with(wrong[i][0], wrong[i][1], &of_ccl) ? wrong[i][1] : "", "");
}

TEST(a_marked_gap_is_right_only_where_c_has_a_stack_of_its_own)
{
    CHECK(passes_with("IN-C", "[truncated];:IN-C;srand", &of_ccl));
    CHECK(passes_with("CONSING", "[truncated];:CONSING;signal_handler;gc", &of_ccl));
    CHECK(!passes_with("IN-C", "[truncated];:IN-C;srand", NULL));
}

TEST(a_check_whose_samples_missed_its_subject_fails)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    add(profile, 1, ":RUN-CHECK;:IN-C-CALLER;:IN-C", 200);
    struct judgement judgement = judge_check(profile, check_of("IN-C"), NULL);
    CHECK(judgement.right == 200 && !judgement_passes(&judgement));
}

TEST(elapsed_time_without_a_stack_is_not_judged)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    add(profile, 1, "[unknown]", 100);
    add(profile, 1, ":RUN-CHECK;:ASLEEP-CALLER;:ASLEEP;nanosleep", 40);
    struct judgement judgement = judge_check(profile, check_of("ASLEEP"), NULL);
    CHECK(judgement.all == 40 && judgement.right == 40 && !judgement_passes(&judgement));
    CHECK(!passes_with("IN-C", "[unknown]", NULL));
}

TEST(with_no_names_the_commonest_stack_is_shown)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    add(profile, 1, "main;load", 10);
    add(profile, 2, "start;[unknown];[unknown];srand", 200);
    struct judgement judgement = judge_check(profile, check_of("IN-C"), NULL);
    CHECK(judgement.all == 0 && !judgement_passes(&judgement));
    AUTO_BUFFER struct buffer text = {0};
    judge_append_stack(&text, profile, judgement.wrong_stack);
    CHECK_TEXT(buffer_text(&text), "start;[unknown];srand");
}

TEST(where_all_frames_are_on_a_second_stack_the_judge_passes_gaps_but_no_wrong_caller)
{
    CHECK(passes_with("PROLOGUE", "[truncated];:PROLOGUE;:PROLOGUE-CALLEE", &of_aarch64));
    CHECK(passes_with("CONSING", "[truncated];SB-VM::ALLOC-TRAMP;alloc", &of_aarch64));
    CHECK(!passes_with("PROLOGUE", "[truncated];:PROLOGUE-CALLER;:PROLOGUE-CALLEE", &of_aarch64));
    CHECK(!passes_with("CONSING", "[truncated];SB-VM::ALLOC-TRAMP;alloc", &of_ccl));
}
