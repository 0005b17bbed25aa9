#include "profile/lisp_name.h"
#include "record/roles.h"
#include "tests/unit.h"

TEST(a_function_belongs_to_the_package_of_its_author)
{
    static const struct {
        const char *name, *package;
        bool is_system;
    } cases[] = {
        {"APP::MAIN", "APP", false},
        {"|odd:one|::MAIN", "odd:one", false},
        {"SB-IMPL::FOO", "SB-IMPL", true},
        {"UIOP/UTILITY:CALL-FUNCTION", "UIOP/UTILITY", true},
        {"LISP-PERF-AGENT::NOTE", "LISP-PERF-AGENT", true},
        {"(COMMON-LISP:SETF APP::SIZE)", "APP", false},
        {"(COMMON-LISP:FLET SB-THREAD::WITH-MUTEX-THUNK :IN APP::MAIN)", "APP", false},
        {"(COMMON-LISP:LAMBDA (LIB::X) :IN (COMMON-LISP:SETF APP::SIZE))", "APP", false},
        {"(SB-PCL::FAST-METHOD COMMON-LISP:PRINT-OBJECT (APP::X COMMON-LISP:T))", "APP", false},
        {"(COMMON-LISP:LAMBDA COMMON-LISP:NIL :IN \"/src/app.lisp\")", "", false},
        {"(COMMON-LISP:LAMBDA COMMON-LISP:NIL)", "", false},
        {"(COMMON-LISP:LAMBDA (SB-PCL::.ARG0.) :IN \"SYS:SRC;PCL;DLISP3.LISP\")", "", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_PROFILE struct profile *profile = profile_create();
        profile_function(profile, &(struct function){cases[i].name, FUNCTION_LISP});
        roles_assign(profile);
        CHECK_TEXT(profile->functions.items[0].package, cases[i].package);
        CHECK_EQUAL(function_is_users(&profile->functions.items[0]), !cases[i].is_system);
        CHECK(lisp_name_is_plausible(cases[i].name));
    }
}

TEST(each_lisp_s_names_give_roles)
{
    static const struct {
        struct function function;
        enum role role;
    } cases[] = {
        {{"SB-KERNEL::SUB-GC"}, ROLE_COLLECTOR},
        {{"SB-KERNEL:SUB-GC"}, ROLE_COLLECTOR},
        {{"gc_from_xp", FUNCTION_FOREIGN}, ROLE_COLLECTOR},
        {{"[libgc.so.1.5.1]", FUNCTION_FOREIGN}, ROLE_COLLECTOR},
        {{"GC_malloc", FUNCTION_FOREIGN}, ROLE_ALLOCATOR},
        {{"COMMON-LISP:FORMAT"}, ROLE_PRINTER},
        {{"SB-BIGNUM:MULTIPLY-BIGNUMS"}, ROLE_BIGNUM_MULTIPLICATION},
        {{"CCL::ADD-BIGNUMS"}, ROLE_BIGNUM},
        {{"CCL::%%ONE-ARG-DCODE"}, ROLE_DISPATCH},
        {{"CCL::READ-LIST"}, ROLE_SYSTEM},
        {{"APP::FORMAT"}, ROLE_NONE},
        {{"gcd", FUNCTION_FOREIGN}, ROLE_NONE},
        {{"gc", FUNCTION_KERNEL}, ROLE_NONE},
        {{"APP::STORED", .role = ROLE_COMPILER}, ROLE_COMPILER},
    };
    AUTO_PROFILE struct profile *profile = profile_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        profile_function(profile, &cases[i].function);
    roles_assign(profile);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQUAL(profile->functions.items[i].role, cases[i].role);
        CHECK_EQUAL(profile->functions.items[i].kind == FUNCTION_GC,
                    cases[i].role == ROLE_COLLECTOR);
    }
}

TEST(the_module_that_enters_lisp_is_the_system_s)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    profile_function(profile, &(struct function){"alloc_list", FUNCTION_FOREIGN, "/bin/sbcl"});
    profile_function(profile, &(struct function){"crc32", FUNCTION_FOREIGN, "/lib/libz.so"});
    profile_function(profile, &(struct function){"call_into_lisp", FUNCTION_FOREIGN, "/bin/sbcl"});
    roles_assign(profile);
    CHECK_EQUAL(profile->functions.items[0].role, ROLE_SYSTEM);
    CHECK_EQUAL(profile->functions.items[1].role, ROLE_NONE);
}
