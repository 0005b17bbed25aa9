#include "analysis/lookup.h"
#include "analysis/owners.h"
#include "record/roles.h"
#include "tests/profile/examples.h"

struct named {
    struct function function;
    const char *expected;
};

static struct profile *profile_of(const struct named *cases, size_t count, const char *const *own)
{
    struct profile *profile = profile_create();
    for (size_t i = 0; i < count; i++)
        profile_function(profile, &cases[i].function);
    roles_assign(profile);
    owners_assign(profile, own);
    return profile;
}

static void check_owners(const struct named *cases, size_t count, const char *const *own)
{
    AUTO_PROFILE struct profile *profile = profile_of(cases, count, own);
    for (size_t i = 0; i < count; i++)
        CHECK_TEXT(owner_name(&profile->functions.items[i]), cases[i].expected);
}

TEST(libraries_are_known_by_where_their_managers_put_them)
{
    static const struct named cases[] = {
        {{"A::F", .file = "/h/quicklisp/dists/quicklisp/software/cl-ppcre-20230618-git/api.lisp"},
         "cl-ppcre"},
        {{"B::F", .file = "/p/.qlot/dists/quicklisp/software/hunchentoot-v1.3.0/a.lisp"},
         "hunchentoot"},
        {{"CC::F",
          .file = "/h/.roswell/lisp/quicklisp/dists/ultralisp/software/a-b-20240101/s/a.lisp"},
         "a-b"},
        {{"D::F", .file = "/h/.cache/qlot/sources/quicklisp/dexador/2023-10-21/a.lisp"}, "dexador"},
        {{"E::F", .file = "/p/ocicl/md5-20240503-906593f/md5.lisp"}, "md5"},
        {{"F::F", .file = "/p/systems/cl-base64-3.4.0/decode.lisp"}, "cl-base64"},
        {{"G::F", .file = "/usr/share/common-lisp/source/cl-csv/parser.lisp"}, "cl-csv"},
        {{"H::F", .file = "/nix/store/0123456789abcdefghijklmnopqrstuv-sbcl-yason-v0.8.3/a.lisp"},
         "yason"},
        {{"I::F", .file = "/h/quicklisp/dists/quicklisp/software/3d-vectors-20231021-git/a.lisp"},
         "3d-vectors"},
        {{"J::F", .file = "/h/quicklisp/local-projects/shop/a.lisp"}, OWNER_NAME_USER},
        {{"K::F", .file = "/h/common-lisp/shop/systems/billing/a.lisp"}, OWNER_NAME_USER},
        {{"L::F", .file = "/h/sbcl-demo/src/main.lisp"}, OWNER_NAME_USER},
        {{"crc32", FUNCTION_FOREIGN, "/usr/lib/libz.so.1.2"}, "libz"},
        {{"memcpy", FUNCTION_FOREIGN, "/lib/libc.so.6"}, OWNER_NAME_SYSTEM},
        {{"alloc", FUNCTION_FOREIGN, "/h/shop/bin/shop"}, OWNER_NAME_SYSTEM},
        {{"blend", FUNCTION_FOREIGN, "/h/shop/libblend.so"}, OWNER_NAME_USER},
    };
    check_owners(cases, COUNT_OF(cases), NULL);
}

TEST(a_file_outweighs_a_misleading_name)
{
    static const struct named cases[] = {
        {{"APP::F", .file = "/p/a.lisp"}, OWNER_NAME_USER},
        {{"(COMMON-LISP:LAMBDA (APP::X) :IN COMMON-LISP:PRINT-OBJECT)", .file = "/p/a.lisp"},
         OWNER_NAME_USER},
        {{"\"top level form\"", .file = "/p/script.lisp"}, OWNER_NAME_USER},
        {{"COMMON-LISP:SORT", .file = "/opt/lisp/sort.lisp"}, OWNER_NAME_SYSTEM},
        {{"(COMMON-LISP:MAKE-INSTANCE APP::SQUARE)"}, OWNER_NAME_SYSTEM},
        {{"(COMMON-LISP:LAMBDA (SB-PCL::|.P0.|) :IN \"/p/a.lisp\")"}, OWNER_NAME_SYSTEM},
        {{"(SB-IMPL::SPECIALIZED-XEP APP::HALF (COMMON-LISP:DOUBLE-FLOAT))", .file = "/p/b.lisp"},
         OWNER_NAME_USER},
        {{"(SB-IMPL::NEW-KIND APP::HALF)", .file = "/p/a.lisp"}, OWNER_NAME_USER},
        {{"SWANK::EVAL-REGION", .file = "/h/.emacs.d/slime/swank.lisp"}, OWNER_NAME_SYSTEM},
        {{"LIB::F", .file = "/usr/share/common-lisp/source/lib/a.lisp"}, "lib"},
        {{"LIB::MADE-AT-RUN-TIME"}, "lib"},
        {{"APP::TYPED-AT-THE-REPL"}, OWNER_NAME_USER},
    };
    check_owners(cases, COUNT_OF(cases), NULL);
}

TEST(own_says_outright_which_packages_are_the_user_s)
{
    static const struct named cases[] = {
        {{"LIB::F", .file = "/usr/share/common-lisp/source/lib/a.lisp"}, OWNER_NAME_USER},
        {{"(COMMON-LISP:LAMBDA (LIB::X) :IN \"a.lisp\")",
          .file = "/usr/share/common-lisp/source/lib/a.lisp"},
         OWNER_NAME_USER},
        {{"VENDORED::F", .file = "/p/vendor/a.lisp"}, "VENDORED"},
        {{"SB-C::IR1-PHASES"}, OWNER_NAME_USER},
        {{"SB-IMPL::F"}, OWNER_NAME_SYSTEM},
    };
    check_owners(cases, COUNT_OF(cases), (const char *const[]){"lib", "sb-c", NULL});
}

static const struct named short_cases[] = {
    {{"COMMON-LISP:SORT"}, "SORT"},
    {{"APP::|odd; (name|"}, "APP::|odd; (name|"},
    {{"(COMMON-LISP:SETF APP::SIZE)"}, "(SETF APP::SIZE)"},
    {{"(COMMON-LISP:FLET APP::H :IN APP::MAIN)"}, "(FLET H :IN APP::MAIN)"},
    {{"(COMMON-LISP:LAMBDA COMMON-LISP:NIL :IN APP::MAIN)"}, "(LAMBDA () :IN APP::MAIN)"},
    {{"(:INTERNAL APP::H APP::MAIN)"}, "(:INTERNAL APP::H MAIN)"},
    {{"(SB-PCL::FAST-METHOD APP::AREA (APP::SQUARE))"}, "APP::AREA (SQUARE)"},
    {{"(SB-PCL::FAST-METHOD APP::AREA :AROUND (LIB::SHAPE (COMMON-LISP:EQL :A)))"},
     "APP::AREA :AROUND (LIB::SHAPE (EQL :A))"},
    {{"(COMMON-LISP:LAMBDA (SB-PCL::.ARG0.) :IN \"SYS:SRC;PCL;DLISP3.LISP\")"},
     "(LAMBDA (.ARG0.) :IN DLISP3.LISP)"},
    {{"(COMMON-LISP:LAMBDA COMMON-LISP:NIL :IN \"/p/orders.lisp\")", .file = "/p/orders.lisp",
      .line = 27},
     "orders.lisp:27"},
    {{"(SB-C::TOP-LEVEL-FORM (COMMON-LISP:LET (#)))", .file = "/p/orders.lisp", .line = 40},
     "orders.lisp:40"},
    {{"\"top level form\"", .file = "/p/a/main.lisp", .line = 3}, "a/main.lisp:3"},
    {{"(COMMON-LISP:LAMBDA (APP::X) :IN \"/p/b/main.lisp\")", .file = "/p/b/main.lisp", .line = 3},
     "(LAMBDA (X) :IN b/main.lisp:3)"},
    {{"std::vector<int>::at", FUNCTION_FOREIGN}, "std::vector<int>::at"},
};

TEST(names_are_shortened_and_can_be_typed_back)
{
    AUTO_PROFILE struct profile *profile = profile_of(short_cases, COUNT_OF(short_cases), NULL);
    for (size_t i = 0; i < COUNT_OF(short_cases); i++) {
        const struct function *function = &profile->functions.items[i];
        CHECK_TEXT(function->short_name, short_cases[i].expected);
        bool marks[COUNT_OF(short_cases)] = {0};
        CHECK_OK(lookup_functions(profile, function->short_name, marks));
        for (size_t other = 0; other < COUNT_OF(short_cases); other++)
            CHECK_EQUAL(marks[other], other == i);
    }
}

TEST(a_holder_or_a_front_stands_for_all_of_its_functions)
{
    AUTO_PROFILE struct profile *profile = example_of(
        "(SB-PCL::FAST-METHOD APP::AREA (APP::DISC));(COMMON-LISP:FLET APP::H :IN APP::AREA);"
        "COMMON-LISP:SORT;SB-IMPL::STABLE-SORT-LIST;SB-KERNEL:TWO-ARG-+ 1\n");
    static const char *const cases[][2] = {{"area", "11000"},
                                           {"app:area (disc)", "10000"},
                                           {"SORT", "00110"},
                                           {"generic arithmetic", "00001"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool marks[5] = {0};
        CHECK_OK(lookup_functions(profile, cases[i][0], marks));
        for (size_t function = 0; function < COUNT_OF(marks); function++)
            CHECK_EQUAL(marks[function], cases[i][1][function] == '1');
    }
}
