#include "report/summary.h"
#include "tests/profile/examples.h"

#include <string.h>

/* Checks the verdict on FOLDED stacks, in which the functions of package BYTES are interpreted. */
static void check_verdict(const char *folded, const char *verdict)
{
    struct profile *profile = example_of(folded);
    vector_each (frame, &profile->frames)
        frame->is_interpreted = strstr(profile->functions.items[frame->function].name, "BYTES::");
    AUTO_BUFFER struct buffer text = {0};
    summary_append_verdict(&text, profile);
    CHECK_TEXT(buffer_text(&text), verdict);
    profile_destroy(profile);
}

TEST(verdict_counts_the_runtime_with_the_bytecode_that_calls_it)
{
    check_verdict("BYTES::MAIN;BYTES::HEAVY 2\n"
                  "BYTES::MAIN;BYTES::HEAVY;COMMON-LISP:+;ecl_plus 4\n"
                  "BYTES::MAIN;BYTES::LIGHT;COMMON-LISP:+;ecl_plus 3\n"
                  "BYTES::MAIN 1\n",
                  "You are spending 60% of your time in BYTES::HEAVY");
}

TEST(verdict_does_not_count_compiled_callees_with_bytecode)
{
    check_verdict("BYTES::MAIN;APP::COMPILED 4\n"
                  "BYTES::MAIN;APP::COMPILED;ecl_plus 3\n"
                  "BYTES::MAIN 3\n",
                  "You are spending 40% of your time in APP::COMPILED");
}
