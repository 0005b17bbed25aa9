#include "profile/lisp_name.h"
#include "record/roles.h"
#include "symbols/lisp.h"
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
        CHECK_EQUAL(profile->functions.items[0].role != ROLE_NONE, cases[i].is_system);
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
        {{"COMMON-LISP:FORMAT"}, ROLE_FORMAT},
        {{"SB-BIGNUM:MULTIPLY-BIGNUM-AND-FIXNUM"}, ROLE_BIGNUM_MULTIPLICATION},
        {{"CCL::ADD-BIGNUMS"}, ROLE_BIGNUM},
        {{"CCL::%%ONE-ARG-DCODE"}, ROLE_DISPATCH},
        {{"CCL::READ-LIST"}, ROLE_SYSTEM},
        {{"APP::FORMAT"}, ROLE_NONE},
        {{"gcd", FUNCTION_FOREIGN}, ROLE_NONE},
        {{"gc", FUNCTION_KERNEL}, ROLE_NONE},
        {{"SB-IMPL::GETHASH/EQL/LOCK"}, ROLE_TABLE_LOCK},
        {{"SB-IMPL::PUTHASH/LOCK"}, ROLE_TABLE_LOCK},
        {{"COMMON-LISP:NTH", .role = ROLE_SYSTEM}, ROLE_LIST_WALK},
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

TEST(one_lisp_s_packages_are_free_on_another)
{
    static const char *const implementations[] = {"SBCL 2.2.9", "ECL 21.2.1", ""};
    for (size_t i = 0; i < COUNT_OF(implementations); i++) {
        AUTO_PROFILE struct profile *profile = profile_create();
        profile->implementation = implementations[i];
        profile_function(profile, &(struct function){"EXT::F", .file = "/p/ext.lisp"});
        roles_assign(profile);
        CHECK_EQUAL(profile->functions.items[0].role, i ? ROLE_SYSTEM : ROLE_NONE);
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

TEST(a_float_is_boxed_near_its_store_and_in_the_allocator_that_returns_there)
{
    enum { STORE = 60, ELEMENT = 150, RETURN = 170, SIZE = 176 };
    uint8_t code[SIZE];
    memset(code, 0x90, sizeof code);
    const uint8_t store[] = {0xf2, 0x41, 0x0f, 0x11, 0x4a, 0xf9};   /* MOVSD [R10-7], XMM1 */
    const uint8_t element[] = {0xf2, 0x0f, 0x11, 0x4c, 0x8a, 0xf9}; /* MOVSD [RDX+RCX*4-7], XMM1 */
    const uint8_t rejoin[] = {0x41, 0x5a, 0xeb, 0x80};              /* POP R10; JMP 46 */
    memcpy(code + STORE, store, sizeof store);
    memcpy(code + ELEMENT, element, sizeof element);
    memcpy(code + RETURN, rejoin, sizeof rejoin);
    CHECK(sbcl_roles.boxes_float(code, SIZE, STORE - 20));
    CHECK(sbcl_roles.boxes_float(code, SIZE, RETURN));
    CHECK(!sbcl_roles.boxes_float(code, SIZE, 0));
    CHECK(!sbcl_roles.boxes_float(code, SIZE, ELEMENT));
    CHECK(!sbcl_roles.boxes_float(code, STORE + 5, STORE));
    CHECK(!sbcl_roles.boxes_float(code, SIZE, UINT32_MAX));
}
