#include "analysis/advice.h"
#include "tests/profile/examples.h"
#include "util/buffer.h"

static void check_advice(const char *folded, const char *expected)
{
    AUTO_PROFILE struct profile *profile = example_of(folded);
    AUTO_VECTOR advice_vector found = advice_find(profile);
    AUTO_BUFFER struct buffer text = {0};
    vector_each (advice, &found) {
        buffer_printf(&text, "%s %d", advice->rule->cost, (int)advice->amount.count);
        for (size_t i = 0; i < advice->culprit_count; i++)
            buffer_printf(&text, " %s",
                          profile->functions.items[advice->culprits[i].function].name);
        buffer_append_text(&text, ";");
    }
    CHECK_TEXT(buffer_text(&text), expected);
}

TEST(a_cost_is_charged_to_the_innermost_function_of_the_user)
{
    check_advice("APP::MAIN;APP::F;COMMON-LISP:REDUCE;SB-KERNEL:TWO-ARG-+ 30\n"
                 "APP::MAIN;APP::G;SB-VM::GENERIC-* 50\n"
                 "APP::MAIN;COMMON-LISP:FORMAT;APP::PRINTER 20\n",
                 "generic arithmetic 80 APP::G APP::F;");
}

TEST(a_sample_goes_to_one_rule)
{
    check_advice("APP::F;SB-KERNEL:TWO-ARG-*;SB-BIGNUM:MULTIPLY-BIGNUMS 60\n"
                 "APP::F;SB-KERNEL:TWO-ARG-*;SB-BIGNUM:MULTIPLY-BIGNUMS;SB-KERNEL::SUB-GC;f 30\n"
                 "APP::G;COMMON-LISP:COMPILE;COMMON-LISP:FORMAT 10\n",
                 "bignum multiplication 60 APP::F;garbage collection 30 APP::F;"
                 "the compiler at run time 10 APP::G;");
}

TEST(loading_and_small_costs_get_no_advice)
{
    check_advice("COMMON-LISP:LOAD;SB-C:COMPILE-IN-LEXENV;COMMON-LISP:FORMAT 500\n"
                 "COMMON-LISP:LOAD;APP::F;SB-VM::GENERIC-+ 40\n"
                 "COMMON-LISP:LOAD;APP::MULTIPLY-BIGNUMS 460\n",
                 "");
}

TEST(the_names_of_ccl_and_ecl_are_known)
{
    check_advice("APP::F;CCL::*-2;CCL::MULTIPLY-BIGNUMS 40\nAPP::F;CCL::+-2 30\n"
                 "APP::G;CCL::%%1ST-ARG-DCODE 20\nmain;ecl_interpret 10\n",
                 "bignum multiplication 40 APP::F;generic arithmetic 30 APP::F;"
                 "generic-function dispatch 20 APP::G;the interpreter 10;");
}
