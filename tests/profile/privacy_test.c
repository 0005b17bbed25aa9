#include "profile/privacy.h"
#include "profile/profile.h"
#include "tests/unit.h"
#include "util/text.h"

static void check_short(const char *command, const char *expected)
{
    AUTO_FREE char *once = privacy_short_command(command);
    AUTO_FREE char *twice = privacy_short_command(once);
    CHECK_TEXT(once, expected);
    CHECK_TEXT(twice, expected);
}

TEST(a_command_keeps_its_program_and_what_it_loads)
{
    check_short("", "");
    check_short("/usr/bin/sbcl --core a.core --eval '(go \"x y\")' --load 'it'\\''s' --password x",
                "/usr/bin/sbcl --core a.core --load 'it'\\''s'");
    check_short("ccl -I app.image -l app -e x", "ccl -I app.image -l app");
    check_short("ecl -norc -load a.lsp --shell b.lisp x", "ecl -load a.lsp --shell b.lisp");
}

TEST(a_programs_own_arguments_are_never_taken_for_files)
{
    check_short("sbcl --script tool --load x.lisp", "sbcl --script tool");
    check_short("sbcl -l x --end-toplevel-options --load y", "sbcl");
    check_short("sbcl --load --password=x", "sbcl");
    check_short("./shop -l user:x --password x.lisp --load init.lisp", "./shop --load init.lisp");
    check_short("'shop --password x' ''", "shop");
    check_short("sbcl --load", "sbcl");
}

TEST(a_lisp_is_found_behind_a_wrapper)
{
    check_short("env KEY=x /opt/sbcl --script app x", "env sbcl --script app");
    check_short("perf record -g -- sbcl-2.6.5 --load a.lisp", "perf sbcl-2.6.5 --load a.lisp");
    check_short("sh -c 'sbcl --script app.lisp x'", "sh");
}

static void check_masked(const char *text, const char *expected)
{
    AUTO_FREE char *once = text_mask_urls(text);
    AUTO_FREE char *twice = text_mask_urls(once);
    CHECK_TEXT(once, expected ?: text);
    CHECK_TEXT(twice, expected ?: text);
}

TEST(the_secrets_of_urls_are_masked)
{
    check_masked("db postgres://me:x@h:5432/d up", "db postgres://me:***@h:5432/d up");
    check_masked("a://:1234@h b://me:p@ss@h", "a://:***@h b://me:***@h");
    check_masked("a://me:p/a s@s@h", "a://me:***@h");
    check_masked("a://me@shop.example:x@h", "a://me@shop.example:***@h");
    check_masked("a://u:x@h,b://v:y@i", "a://u:***@i");
    check_masked("https://token@h/a?key=x&b \"c\"", "https://***@h/a?*** \"c\"");
    check_masked("a://me:12#x@h", "a://me:***@h");
    check_masked("ssh://token@h:path", "ssh://***@h:***");
    check_masked("pg://me:cut-of", "pg://me:***");
    check_masked("a://me:@x@h", "a://me:***@h");
}

TEST(other_text_is_not_masked)
{
    CHECK(!text_mask_urls("APP::F me:x@h"));
    check_masked("http://h:80/@me http://[::1]:80 file:///a@b http://h:* ://", NULL);
}

TEST(a_form_that_is_named_by_its_text_loses_its_strings)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    const char *method = "(SB-PCL::FAST-METHOD F ((EQL \"x\")))";
    profile_named_frame(profile, "(SB-C::TOP-LEVEL-FORM (F #\\\" \"x\\\"y\" 1))", FUNCTION_LISP);
    profile_named_frame(profile, method, FUNCTION_LISP);
    CHECK_TEXT(profile->functions.items[0].name, "(SB-C::TOP-LEVEL-FORM (F #\\\" \"***\" 1))");
    CHECK_TEXT(profile->functions.items[1].name, method);
}
