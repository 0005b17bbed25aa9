#include "analysis/lookup.h"
#include "profile/lisp_name.h"
#include "tests/profile/examples.h"

static const char names[] = "MY-APP::COMPUTE;A::RUN;B:RUN;COMMON-LISP:SORT;read;COMMON-LISP:READ;"
                            "MY-APP::|mixed Case|;(COMMON-LISP:SETF MY-APP::SIZE);"
                            "(COMMON-LISP:FLET MY-APP::HELPER :IN MY-APP::COMPUTE);"
                            "(SB-PCL::FAST-METHOD MY-APP::AREA (MY-APP::DISC));"
                            "(SB-PCL::FAST-METHOD MY-APP::AREA (MY-APP::SQUARE));std::sort 1\n";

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

TEST(an_ambiguous_or_absent_name_lists_candidates)
{
    AUTO_PROFILE struct profile *profile = example_of(names);
    const char *name = NULL;
    CHECK_FAILS(lookup_function(profile, "run", &name), "A::RUN, B:RUN");
    CHECK_FAILS(lookup_function(profile, "area", &name), "MY-APP::SQUARE");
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
