#include "analysis/lookup.h"
#include "profile/lisp_name.h"
#include "tests/profile/examples.h"

static const char names[] = "MY-APP::COMPUTE;A::RUN;B:RUN;COMMON-LISP:SORT;read;COMMON-LISP:READ;"
                            "MY-APP::|mixed Case|;(COMMON-LISP:SETF MY-APP::SIZE);"
                            "(COMMON-LISP:FLET MY-APP::HELPER :IN MY-APP::COMPUTE);"
                            "(SB-PCL::FAST-METHOD MY-APP::AREA (MY-APP::DISC));"
                            "(SB-PCL::FAST-METHOD MY-APP::AREA (MY-APP::SQUARE));std::sort 1\n";

/* Sets *NAME to that of a function that TYPED means: the holder itself, if that is among them. */
static struct error *lookup_function(const struct profile *profile, const char *typed,
                                     const char **name)
{
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    TRY(lookup_functions(profile, typed, marks));
    *name = NULL;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        if (marks[i] && (!*name || function->name == function->holder))
            *name = function->name;
    }
    return NULL;
}

TEST(a_function_is_found_as_a_programmer_types_it)
{
    static const char *const cases[][2] = {
        {"compute", "MY-APP::COMPUTE"},
        {"my-app:compute", "MY-APP::COMPUTE"},
        {"#'my-app::compute", "MY-APP::COMPUTE"},
        {"b::run", "B:RUN"},
        {"cl:sort", "COMMON-LISP:SORT"},
        {"sort", "COMMON-LISP:SORT"},
        {"std::sort", "std::sort"},
        {"read", "read"},
        {"READ", "COMMON-LISP:READ"},
        {"|mixed Case|", "MY-APP::|mixed Case|"},
        {"(setf size)", "(COMMON-LISP:SETF MY-APP::SIZE)"},
        {"helper", "(COMMON-LISP:FLET MY-APP::HELPER :IN MY-APP::COMPUTE)"},
        {"(fast-method area (disc))", "(SB-PCL::FAST-METHOD MY-APP::AREA (MY-APP::DISC))"},
    };
    AUTO_PROFILE struct profile *profile = example_of(names);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *name = NULL;
        CHECK_OK(lookup_function(profile, cases[i][0], &name));
        CHECK_TEXT(name, cases[i][1]);
    }
}

static void check_found(const char *folded, const char *typed, const char *expected)
{
    AUTO_PROFILE struct profile *profile = example_of(folded);
    const char *name = NULL;
    CHECK_OK(lookup_function(profile, typed, &name));
    CHECK_TEXT(name, expected);
}

TEST(letters_beyond_ascii_are_read_as_a_lisp_reads_them)
{
    static const char folded[] = "APP::GRÖßE;APP::GRÖSSE;УЧЁТ::СЧЁТ;APP::ΛΌΓΟς;APP::ΛΌΓΟΣ;"
                                 "(COMMON-LISP:FLET APP::ÄRA :IN APP::GRÖßE);APP::FIN 1\n";
    static const char *const cases[][2] = {
        {"größe", "APP::GRÖßE"},
        {"grösse", "APP::GRÖSSE"},
        {"gro\u0308ße", "APP::GRÖßE"},
        {"учёт:счёт", "УЧЁТ::СЧЁТ"},
        {"λόγος", "APP::ΛΌΓΟς"},
        {"λόγοσ", "APP::ΛΌΓΟΣ"},
        {"ﬁn", "APP::FIN"},
        {"ära", "(COMMON-LISP:FLET APP::ÄRA :IN APP::GRÖßE)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_found(folded, cases[i][0], cases[i][1]);
}

TEST(only_sbcl_normalizes_a_name)
{
    check_found("APP::X2;APP::|X²| 1\n", "x²", "APP::X2");
    check_found("APP::X2;APP::|X²| 1\n", "|X²|", "APP::|X²|");
    check_found("APP::X2;APP::X² 1\n", "x²", "APP::X²");
}

TEST(another_case_is_the_last_resort)
{
    check_found("APP::|größeVon|;APP::ჯამი 1\n", "größeVon", "APP::|größeVon|");
    check_found("APP::|größeVon|;APP::ჯამი 1\n", "ჯამი", "APP::ჯამი");
    check_found("APP::|run|;APP::RUN 1\n", "run", "APP::RUN");
    AUTO_PROFILE struct profile *profile = example_of("APP::MAßE;APP::RUN 1\n");
    const char *name = NULL;
    CHECK_FAILS(lookup_function(profile, "masse", &name), "no function");
    CHECK_FAILS(lookup_function(profile, "|run|", &name), "no function");
    CHECK_FAILS(lookup_function(profile, "aße", &name), "APP::MAßE");
    CHECK_FAILS(lookup_function(profile, "\xff\xc3|\\", &name), "no function");
}

TEST(an_ambiguous_or_absent_name_lists_candidates)
{
    AUTO_PROFILE struct profile *profile = example_of(names);
    const char *name = NULL;
    CHECK_FAILS(lookup_function(profile, "run", &name), "A::RUN, B:RUN");
    CHECK_FAILS(lookup_function(profile, "other:compute", &name), "MY-APP::COMPUTE");
    CHECK_FAILS(lookup_function(profile, "(|unclosed", &name), "no function");
}

TEST(foreign_names_are_not_taken_for_lisp)
{
    static const char *const foreign[] = {"main",       "std::sort",   "(anonymous namespace)::f",
                                          "RAND_bytes", "GC::collect", "[libc.so.6]",
                                          "MD5"};
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        CHECK(!lisp_name_is_plausible(foreign[i]));
}

TEST(a_namesake_is_found_as_a_table_shows_it)
{
    AUTO_PROFILE struct profile *profile = example_of("APP::FIRST;APP::SECOND 1\n");
    struct function *functions = profile->functions.items;
    functions[1] = functions[0];
    for (uint32_t i = 0; i < 2; i++) {
        functions[i].file = "/src/app.lisp";
        functions[i].line = 10 + i;
    }
    bool marks[2] = {0};
    CHECK_OK(lookup_functions(profile, "APP::FIRST  at app.lisp:11", marks));
    CHECK(!marks[0] && marks[1]);
    AUTO_ERROR struct error *error = lookup_functions(profile, "APP::FIRST  at app.lisp:1", marks);
    CHECK(error != NULL);
}
