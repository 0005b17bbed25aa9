#include "analysis/advice.h"
#include "analysis/category.h"
#include "analysis/owners.h"
#include "profile/marker.h"
#include "report/advice_text.h"
#include "tests/profile/examples.h"

static void check_profile(const struct profile *profile, const char *expected)
{
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    AUTO_VECTOR advice_vector found = advice_find(profile, own);
    AUTO_BUFFER struct buffer text = {0};
    vector_each (advice, &found) {
        advice_append(&text, profile, own, advice);
        buffer_append_text(&text, ";");
    }
    CHECK_TEXT(buffer_text(&text), expected);
}

static void check_advice(const char *folded, const char *expected)
{
    AUTO_PROFILE struct profile *profile = example_of(folded);
    check_profile(profile, expected);
}

TEST(a_cost_is_charged_to_the_innermost_function_of_the_user)
{
    check_advice("APP::MAIN;APP::F;SB-KERNEL:TWO-ARG-+ 30\n"
                 "APP::MAIN;(COMMON-LISP:FLET APP::STEP :IN APP::G);SB-VM::GENERIC-* 50\n"
                 "APP::MAIN;COMMON-LISP:FORMAT;APP::PRINTER 20\n",
                 "80% goes to generic arithmetic, from APP::G and others;");
}

TEST(a_call_gets_one_piece_of_advice)
{
    check_advice("APP::F;SB-KERNEL:TWO-ARG-*;SB-BIGNUM:MULTIPLY-BIGNUM-AND-FIXNUM 60\n"
                 "APP::F;SB-KERNEL:TWO-ARG-* 12\n"
                 "APP::G;COMMON-LISP:COMPILE;COMMON-LISP:FORMAT 28\n",
                 "60% goes to bignum multiplication, from APP::F;"
                 "28% goes to the compiler at run time, from APP::G;");
}

TEST(at_most_three_pieces_are_given)
{
    check_advice("APP::A;COMMON-LISP:ERROR 15\nAPP::B;COMMON-LISP:COMPILE 20\n"
                 "APP::C;COMMON-LISP:TYPEP 30\nAPP::D;COMMON-LISP:AREF 35\n",
                 "35% goes to hairy array access, from APP::D;"
                 "30% goes to TYPEP of a type made at run time, from APP::C;"
                 "20% goes to the compiler at run time, from APP::B;");
}

TEST(loading_waiting_and_small_costs_get_no_advice)
{
    check_advice("COMMON-LISP:LOAD;SB-C:COMPILE-IN-LEXENV;COMMON-LISP:FORMAT 300\n"
                 "APP::MAIN;COMMON-LISP:COMPILE-FILE;SB-C::SUB-COMPILE-FILE 200\n"
                 "APP::LOG;COMMON-LISP:FORMAT;SB-IMPL::FLUSH-OUTPUT-BUFFER;write 300\n"
                 "APP::F;SB-VM::GENERIC-+ 40\n"
                 "APP::MULTIPLY-BIGNUMS 160\n",
                 "");
}

TEST(what_the_system_does_inside_is_not_the_user_s_to_declare)
{
    check_advice("APP::F;COMMON-LISP:READ;SB-KERNEL:TWO-ARG-* 50\n"
                 "APP::F;COMMON-LISP:SORT;SB-KERNEL:HAIRY-DATA-VECTOR-REF 50\n",
                 "");
}

TEST(a_library_is_blamed_only_where_there_is_no_code_of_the_user)
{
    static const char *const own[] = {"APP", NULL};
    AUTO_PROFILE struct profile *called = example_of("APP::F;LIB::G;SB-VM::GENERIC-+ 100\n");
    owners_assign(called, own);
    check_profile(called, "");
    AUTO_PROFILE struct profile *alone = example_of("APP::F 1\nLIB::G;SB-VM::GENERIC-+ 99\n");
    owners_assign(alone, own);
    check_profile(alone, "99% goes to generic arithmetic, from LIB::G;");
}

TEST(compiling_for_clos_is_warm_up)
{
    check_advice("APP::F;SB-PCL::CHECKING-MISS;SB-PCL::GET-FUN;COMMON-LISP:COMPILE 100\n",
                 "100% goes to warm-up of CLOS's caches, from APP::F;");
}

TEST(a_list_is_long_if_its_walk_dwarfs_the_call)
{
    check_advice("APP::F 2\nAPP::F;COMMON-LISP:NTH 198\n",
                 "99% goes to walking a long list again and again, from APP::F;");
    check_advice("APP::F 20\nAPP::F;COMMON-LISP:NTH 180\n", "");
    check_advice("APP::F;COMMON-LISP:NTH 12\n", "");
}

TEST(a_long_vector_does_not_make_a_list_long)
{
    check_advice("APP::F 1\nAPP::F;COMMON-LISP:POSITION 40\n"
                 "APP::F;COMMON-LISP:POSITION;SB-KERNEL:%FIND-POSITION 259\n",
                 "");
    check_advice("APP::F 1\nAPP::F;COMMON-LISP:POSITION 299\n",
                 "100% goes to searching a long list, from APP::F;");
}

TEST(page_faults_do_not_make_a_list_long)
{
    check_advice("APP::F 3\nAPP::F;SB-IMPL::APPEND2 15\nAPP::F;SB-IMPL::APPEND2;fault_[k] 282\n",
                 "");
    check_advice("APP::F;SB-IMPL::APPEND2 50\nAPP::F;SB-IMPL::APPEND2;fault_[k] 250\n",
                 "100% goes to APPEND in a loop, from APP::F;");
}

TEST(a_product_of_short_bignums_is_not_one_to_split)
{
    check_advice("APP::F 30\nAPP::F;SB-BIGNUM:MULTIPLY-BIGNUM-AND-FIXNUM 70\n",
                 "70% goes to bignum arithmetic, from APP::F;");
}

TEST(keys_collide_if_steps_and_comparisons_both_dwarf_the_hashing)
{
#define LOOKUP "APP::F;SB-IMPL::GETHASH/EQUAL"
#define HASH LOOKUP ";SB-IMPL::EQUAL-HASH 10\n"
    check_advice(HASH LOOKUP " 190\n" LOOKUP ";COMMON-LISP:EQUAL 800\n",
                 "100% goes to hash keys that collide, from APP::F;");
    check_advice(HASH LOOKUP " 20\n" LOOKUP ";COMMON-LISP:EQUAL 970\n", "");
    check_advice(HASH LOOKUP " 970\n" LOOKUP ";COMMON-LISP:EQUAL 20\n", "");
}

TEST(collections_count_for_the_cost_that_causes_most_of_them)
{
    check_advice("APP::F;SB-IMPL::APPEND2 30\nAPP::F;SB-IMPL::APPEND2;SB-KERNEL::SUB-GC;f 45\n"
                 "APP::G;SB-KERNEL::SUB-GC;f 25\n",
                 "75% goes to APPEND in a loop, from APP::F;");
}

TEST(a_collector_s_own_threads_do_not_hide_the_cause)
{
    check_advice("APP::F;_ecl_big_times_fix 8\nAPP::F;_ecl_big_times_fix;GC_gcollect 32\n"
                 "GC_mark_thread 60\n",
                 "40% goes to bignum multiplication, from APP::F;");
}

TEST(the_collector_s_share_is_that_of_the_split)
{
    AUTO_PROFILE struct profile *profile =
        example_of("APP::F;SB-IMPL::APPEND2 40\nAPP::F;SB-IMPL::APPEND2;SB-KERNEL::SUB-GC 10\n"
                   "APP::G;SB-KERNEL::SUB-GC;fault_[k] 30\nAPP::G;SB-KERNEL::POST-GC;APP::HOOK 5\n"
                   "COMMON-LISP:COMPILE;SB-KERNEL::SUB-GC 15\n");
    struct amount totals[FUNCTION_KINDS];
    category_totals(profile, totals);
    CHECK_EQUAL(totals[FUNCTION_GC].count, 60);
    check_profile(profile, "60% goes to garbage collection, from APP::G and others;"
                           "40% goes to APPEND in a loop, from APP::F;");
}

/* Adds 20 collections that each leave SURVIVED bytes, and a heap that is GROWTH larger. */
static void check_collections(uint64_t survived, uint64_t growth, uint32_t generations,
                              const char *expected)
{
    AUTO_PROFILE struct profile *profile = example_of("APP::F 50\nAPP::F;SB-KERNEL::SUB-GC 50\n");
    for (uint64_t i = 0; i < 20; i++)
        marker_add(profile, (struct marker){MARKER_COLLECTION, NO_INDEX, i, 20000000, 0,
                                            generations, survived, 99000000 + i * growth});
    check_profile(profile, expected);
}

TEST(survivors_say_why_the_collector_is_slow)
{
    check_collections(100000, 0, 1, "50% goes to garbage collection, from APP::F;");
    check_collections(20000000, 10000000, 1, "50% goes to copying what survives collections;");
    check_collections(20000000, 0, 1,
                      "50% goes to copying what survives a collection and then dies;");
    check_collections(20000000, 0, 6, "50% goes to copying what survives collections;");
}

TEST(faults_on_new_pages_count_as_allocation)
{
    const char *folded = "APP::F;asm_exc_page_fault_[k];do_anonymous_page_[k] 30\n"
                         "APP::F;SB-VM::ALLOC-TRAMP;memset 25\n"
                         "APP::F;asm_exc_page_fault_[k];do_swap_page_[k] 45\n";
    check_advice(folded, "55% goes to allocation and its new pages, from APP::F;");
    AUTO_PROFILE struct profile *profile = example_of(folded);
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    const struct share *call = &own->units.items[own->verdict].calls.items[0];
    CHECK_TEXT(call->name, "allocation");
    CHECK_EQUAL(call->amount.count, 55);
}

TEST(bytecode_is_to_be_compiled_before_its_types_are_declared)
{
    AUTO_PROFILE struct profile *profile = example_of("APP::F 20\nAPP::F;ecl_plus 80\n");
    profile->frames.items[profile->stacks.items[0].frame].is_interpreted = true;
    check_profile(profile, "100% goes to the interpreter, from APP::F;");
}

TEST(advice_suits_the_event)
{
    AUTO_PROFILE struct profile *profile =
        example_of("APP::F;SB-IMPL::APPEND2 400\nAPP::G;SB-KERNEL:%ADJOIN 600\n");
    profile->events.items[0].unit = UNIT_BYTES;
    check_profile(profile, "40% goes to APPEND in a loop, from APP::F;");
    profile->counts_calls = true;
    check_profile(profile, "");
}

TEST(every_line_fits_100_columns)
{
    for (uint8_t i = 0; advice_rule(i); i++)
        for (const char *line = advice_rule(i)->remedy; line; line = strchr(line + 1, '\n'))
            CHECK(strlen("    ") + strcspn(line + (*line == '\n'), "\n") <= 100);
    check_advice(
        "A-PACKAGE-WITH-A-LONG-NAME::A-FUNCTION-WITH-A-LONGER-NAME-STILL;COMMON-LISP:TYPEP 50\n",
        "100% goes to TYPEP of a type made at run time, from "
        "A-FUNCTION-WITH-A-LONGER-NAME-STILL;");
}

TEST(the_names_of_ccl_and_ecl_are_known)
{
    check_advice("APP::F;CCL::*-2;CCL::MULTIPLY-BIGNUMS 50\nAPP::H;CCL::+-2 30\n"
                 "APP::G;CCL::%%1ST-ARG-DCODE 20\n",
                 "50% goes to bignum multiplication, from APP::F;"
                 "30% goes to generic arithmetic, from APP::H;"
                 "20% goes to generic-function dispatch, from APP::G;");
    check_advice("APP::F;ecl_interpret 40\nAPP::F;ecl_interpret;cl_sort 60\n",
                 "40% goes to the interpreter, from APP::F;");
}
