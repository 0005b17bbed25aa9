#include "analysis/owners.h"
#include "analysis/reshape.h"
#include "report/verdict.h"
#include "tests/profile/examples.h"
#include "util/text.h"

/* Functions of the package LIB come from a library. */
static struct profile *profile_of(const char *folded)
{
    struct profile *profile = example_of(folded);
    vector_each (function, &profile->functions)
        if (strcmp(function->package, "LIB") == 0)
            function->file = profile_string(profile, "/usr/share/common-lisp/source/lib/lib.lisp");
    owners_assign(profile, NULL);
    return profile;
}

/* Checks the verdict's name and share, and the evidence after it. */
static void check_verdict(const char *folded, const char *expected)
{
    AUTO_PROFILE struct profile *profile = profile_of(folded);
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    const struct unit *unit = &own->units.items[own->verdict];
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%.0f%% %s", amount_percent(unit->amount, own->total), unit->name);
    verdict_append_evidence(&text, profile, own, unit);
    CHECK_TEXT(text.bytes, expected);
}

TEST(time_in_the_system_and_in_libraries_is_their_caller_s)
{
    check_verdict("APP::MAIN;APP::SUM 30\n"
                  "APP::MAIN;APP::SHOW;SB-FORMAT::FORMAT-FIXED;memmove 20\n"
                  "APP::MAIN;APP::SHOW;COMMON-LISP:FORMAT;COMMON-LISP:WRITE-CHAR 20\n"
                  "APP::MAIN;APP::SHOW;LIB:ESCAPE;LIB::SCAN 19\n"
                  "APP::MAIN;APP::SHOW;SB-IMPL::STABLE-SORT-LIST 11\n",
                  "70% APP::SHOW: FORMAT 40%, LIB:ESCAPE 19%, SORT 11%");
}

TEST(local_functions_count_as_their_holder_wherever_they_are_called)
{
    check_verdict("APP::LOCKED;SB-THREAD::CALL-WITH-MUTEX;"
                  "(COMMON-LISP:FLET SB-THREAD::WITH-MUTEX-THUNK :IN APP::LOCKED) 2\n"
                  "APP::OTHER;(COMMON-LISP:LAMBDA (APP::X) :IN APP::LOCKED) 2\n"
                  "APP::OTHER;(:INTERNAL APP::HELP APP::LOCKED) 2\n"
                  "APP::OTHER 4\n",
                  "60% APP::LOCKED");
}

TEST(a_generic_function_is_one_unit_of_its_methods)
{
    static const char folded[] =
        "APP::MAIN;(SB-PCL::FAST-METHOD APP::AREA (APP::DISC)) 1\n"
        "APP::MAIN;(SB-PCL::FAST-METHOD APP::AREA (APP::DISC));(COMMON-LISP:FLET APP::H :IN "
        "APP::AREA) 3\n"
        "APP::MAIN;(COMMON-LISP:METHOD APP::AREA :AROUND (APP::SQUARE)) 2\n"
        "APP::MAIN 4\n";
    check_verdict(folded, "60% APP::AREA");
    AUTO_PROFILE struct profile *profile = profile_of(folded);
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    const share_vector *methods = &own->units.items[own->verdict].methods;
    CHECK_EQUAL(methods->count, 2);
    CHECK_TEXT(methods->items[0].name, "APP::AREA (DISC)");
    CHECK_EQUAL(methods->items[0].amount.count, 4);
    CHECK_TEXT(methods->items[1].name, "APP::AREA :AROUND (SQUARE)");
    check_verdict("(SB-PCL::FAST-METHOD COMMON-LISP:PRINT-OBJECT (APP::DISC COMMON-LISP:T)) 1\n",
                  "100% PRINT-OBJECT (APP::DISC T)");
}

TEST(dispatch_and_evaluation_pass_the_time_on)
{
    check_verdict("APP::MAIN;(SB-PCL::EMF LIB:RUN);(SB-PCL::FAST-METHOD LIB:RUN (LIB::JOB)) 5\n"
                  "APP::MAIN;(SB-PCL::EMF LIB:RUN) 2\n"
                  "APP::MAIN;ASDF/OPERATE:LOAD-SYSTEM;ASDF/PLAN::WALK;COMMON-LISP:COMPILE-FILE;"
                  "COMMON-LISP:MEMBER 3\n",
                  "100% APP::MAIN: LIB:RUN 50%, COMPILE-FILE 30%, dispatch 20%");
}

TEST(libraries_and_then_the_system_stand_in_for_hardly_any_own_code)
{
    check_verdict("LIB::SERVE;APP::HANDLE 10\nLIB::SERVE;LIB::PARSE;COMMON-LISP:READ-CHAR 90\n",
                  "10% APP::HANDLE");
    check_verdict("LIB::SERVE;APP::HANDLE 2\nLIB::SERVE;LIB::PARSE;COMMON-LISP:READ-CHAR 98\n",
                  "98% LIB::PARSE lib.lisp: READ-CHAR 98%");
    check_verdict("(COMMON-LISP:LAMBDA COMMON-LISP:NIL);LIB::PARSE 1\n",
                  "100% LIB::PARSE lib.lisp");
#define BUILD                                                                                      \
    "SB-IMPL::%START-LISP;COMMON-LISP:LOAD;QUICKLISP-CLIENT:QUICKLOAD;ASDF/OPERATE:OPERATE;"
    check_verdict(BUILD "COMMON-LISP:COMPILE-FILE;SB-C::IR1-PHASES;COMMON-LISP:MEMBER 75\n" BUILD
                        "COMMON-LISP:LOAD;SB-FASL::LOAD-AS-FASL;COMMON-LISP:INTERN 10\n" BUILD
                        "LIB:RUN;APP::TEST 15\n",
                  "75% COMPILE-FILE");
    check_verdict("main;parse;memmove 3\nmain;emit 2\n", "60% memmove");
}

TEST(unknown_code_is_nobody_s_and_lost_samples_are_no_verdict)
{
    check_verdict("APP::MAIN;[unknown];COMMON-LISP:SORT 3\nAPP::MAIN 2\n",
                  "60% [unknown]: SORT 60%");
    check_verdict("COMMON-LISP:LOAD;[unknown] 1\n", "100% [unknown]");
    check_verdict("[unknown];APP::F 1\n", "100% APP::F");
    check_verdict("[lost] 3\nmemmove 2\n", "40% memmove");
}

TEST(every_sample_is_charged_once)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
        struct amount by_unit = {0}, by_library = {0};
        vector_each (unit, &own->units) {
            amount_add(&by_unit, unit->self);
            vector_each (call, &unit->calls)
                amount_add(&by_unit, call->amount);
        }
        vector_each (library, &own->libraries)
            amount_add(&by_library, library->amount);
        CHECK_EQUAL(by_unit.weight, profile_total(profile).weight);
        CHECK_EQUAL(by_library.weight, profile_total(profile).weight);
    }
}

TEST(the_start_up_folds_into_one_frame_and_work_does_not)
{
#define START "SB-IMPL::%START-LISP;SB-IMPL::TOPLEVEL-INIT;COMMON-LISP:LOAD;SB-EXT:EVAL-TLF;"
    AUTO_PROFILE struct profile *profile = profile_of(
        START "APP::MAIN;COMMON-LISP:EVAL;APP::F 4\n" START "COMMON-LISP:MAPCAR;APP::G 3\n" START
              "SB-C::IR1-PHASES 2\n[truncated];SB-IMPL::X;APP::H 1\n");
    AUTO_PROFILE struct profile *folded = reshape_fold_startup(profile);
    example_check(reshape_short_names(folded), "[start-up];APP::MAIN;EVAL;APP::F 4\n"
                                               "[start-up];MAPCAR;APP::G 3\n"
                                               "[start-up];SB-C::IR1-PHASES 2\n"
                                               "[truncated];SB-IMPL::X;APP::H 1\n");
}

TEST(what_calls_a_sampled_form_is_not_part_of_it)
{
    static const char folded[] =
        "LIB::REPL;APP::SESSION;LISP-PERF-SAMPLING::CALL-WITH-PROFILING;COMMON-LISP:SORT 3\n"
        "LIB::REPL;APP::SESSION;LISP-PERF-SAMPLING::CALL-WITH-PROFILING;LIB::F 1\n";
    check_verdict(folded, "25% LIB::F lib.lisp");
    AUTO_PROFILE struct profile *profile = profile_of(folded);
    example_check(reshape_fold_startup(profile),
                  "[start-up];COMMON-LISP:SORT 3\n[start-up];LIB::F 1\n");
}
