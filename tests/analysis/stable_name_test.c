#include "analysis/stable_name.h"
#include "tests/unit.h"

#include <string.h>

static void check(const char *name, const char *expected)
{
    AUTO_FREE char *stable = stable_name(name);
    CHECK_TEXT(stable, expected);
    AUTO_FREE char *again = stable_name(stable);
    CHECK_TEXT(again, expected);
}

TEST(counters_of_the_compiler_go)
{
    check("(COMMON-LISP:FLET #:CLEANUP-FUN-31 :IN APP::F1)",
          "(COMMON-LISP:FLET #:CLEANUP-FUN- :IN APP::F1)");
    check("(COMMON-LISP:FLET \"H0\" :IN #:BLOCK4)", "(COMMON-LISP:FLET \"H\" :IN #:BLOCK)");
    check("(LABELS \"WRAPPER12\" :IN F)", "(LABELS \"WRAPPER\" :IN F)");
    check("(LAMBDA (#:G12 #:|a b7| X1) :IN F)", "(LAMBDA (#:G #:|a b| X1) :IN F)");
    check("(LAMBDA (SB-PCL::.P0. SB-PCL::EFFECTIVE-METHOD-GENSYM-3))",
          "(LAMBDA (SB-PCL::.P. SB-PCL::EFFECTIVE-METHOD-GENSYM-))");
    check("(FAST-METHOD F ((EQL #<K {1004A3F}>)))", "(FAST-METHOD F ((EQL #<K {}>)))");
    check("sha256.constprop.0.isra.12", "sha256.constprop.isra");
    check("orders.lisp:27", "orders.lisp");
    check("/my (old) shop/orders.asd:27", "orders.asd");
}

TEST(folders_and_temporary_names_go)
{
    check("(LAMBDA NIL :IN \"/one/a 2.lisp\")", "(LAMBDA NIL :IN \"a 2.lisp\")");
    check("(LAMBDA NIL :IN \"/tmp/tmpAAURSO1.fasl\")", "(LAMBDA NIL :IN \"tmp.fasl\")");
    check("(LAMBDA NIL :IN \"/c/a-tmpGHU3ALSV.fasl\")", "(LAMBDA NIL :IN \"a.fasl\")");
    check("(LAMBDA NIL :IN \"/tmp/build-31337.fasl\")", "(LAMBDA NIL :IN \"tmp.fasl\")");
    check("(LAMBDA NIL :IN \"/tmp/fileXb3kQz\")", "(LAMBDA NIL :IN \"tmp\")");
    check("(LAMBDA NIL :IN \"/tmp/sha256.fasl\")", "(LAMBDA NIL :IN \"sha256.fasl\")");
    check("(LAMBDA NIL :IN \"/tmp/x/rfc2822.fasl\")", "(LAMBDA NIL :IN \"rfc2822.fasl\")");
}

TEST(digits_that_a_programmer_wrote_stay)
{
    static const char *const names[] = {
        "APP::F1",
        "APP::SHA256",
        "APP::|#:G1|",
        "(COMMON-LISP:FLET APP::STEP-2 :IN APP::PASS-1)",
        "(SB-PCL::FAST-METHOD APP::HASH ((COMMON-LISP:EQL 256) (COMMON-LISP:EQL \"sha1\")))",
        "SB-PCL::COMPUTE-STD-CPL-PHASE-2",
        "(COMMON-LISP:LAMBDA COMMON-LISP:NIL :IN \"SYS:SRC;PCL;DLISP3.LISP\")",
        "[libc.so.6]",
        "std::array<int, 3>::at(unsigned long)",
        "",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check(names[i], names[i]);
}

TEST(a_name_that_is_cut_anywhere_gets_no_longer)
{
    static const char whole[] = "(FLET \"A\\\"1\" #:|1\\|2| {1}> :IN \"/tmp/tmp.Ab123.fasl\")";
    for (int size = 0; size < (int)sizeof whole; size++) {
        AUTO_FREE char *name = format_string("%.*s", size, whole);
        AUTO_FREE char *stable = stable_name(name);
        CHECK(strlen(stable) <= strlen(name));
    }
}
