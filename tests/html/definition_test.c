#include "html/definition.h"
#include "profile/excerpt.h"
#include "tests/unit.h"
#include "util/file.h"

#include <string.h>

#define ABSENT "absent"

/* What a page has for the function NAME at LINE of TEXT, a file called PATH. It lasts until the
 * next call. */
static const char *shown_as(const char *path, const char *text, const char *name, uint32_t line,
                            enum source_detail detail)
{
    static struct buffer shown;
    AUTO_CLOSE int descriptor = unit_file(text, strlen(text));
    AUTO_FREE char *real = format_string("/proc/self/fd/%d", descriptor);
    AUTO_PROFILE struct profile *profile = profile_create();
    enum function_kind kind = strstr(path, ".lisp") ? FUNCTION_LISP : FUNCTION_FOREIGN;
    profile_function(profile, &(struct function){name, kind, .file = real, line});
    excerpts_take(profile, NULL, NULL);
    struct function function = profile->functions.items[0];
    function.name = name;
    function.file = path;
    CLEANUP(source_file_deinit) struct source_file file = {0};
    CHECK_OK(source_text_read(&file.text, real));
    struct definition definition;
    if (definition_find(&file, &function, &definition) != DEFINITION_FOUND)
        return ABSENT;
    buffer_deinit(&shown);
    definition_append(&shown, &file, &function, &definition, detail);
    return buffer_text(&shown);
}

static const char *lisp(const char *text, const char *name, uint32_t line)
{
    return shown_as("/src/a.lisp", text, name, line, SOURCE_CODE);
}

static void check_body(const char *body, const char *expected)
{
    AUTO_FREE char *text = format_string("(defun f () %s)\n", body);
    AUTO_FREE char *wanted = format_string("(defun f () %s", expected);
    CHECK_TEXT(lisp(text, "APP::F", 1), wanted);
}

TEST(lisp_comments_and_strings_are_left_out)
{
    check_body("\"doc\n  more\" 1 ; why \"\n 2", "\"…\n…\" 1\n 2)");
    check_body("#| a #| b |# \" c |# 1", "  1)");
    check_body("\"a \\\" b \\\\\" #p\"/key\" \"\"", "\"…\" #p\"…\" \"\")");
    check_body("#+nil (login 'key \")\") #+(or) key #+nilly 1", "    #+nilly 1)");
}

TEST(lisp_code_that_looks_like_them_is_kept)
{
    check_body("#\\\" #\\; #\\( #\\| \"key\"", "#\\\" #\\; #\\( #\\| \"…\")");
    check_body("|a;\"b)| a\\;b a#|b| \"key\"", "|a;\"b)| a\\;b a#|b| \"…\")");
    check_body("#'car #(1) #2a((1)) #xff #.x #:g #1=y", "#'car #(1) #2a((1)) #xff #.x #:g #1=y)");
}

TEST(reader_extensions_leak_nothing)
{
    check_body("#?\"key ${x}\" 1", "#?\"…\" 1)");
    check_body("#?\"a ${(f \"key\")}\" 1", "#?…");
    check_body("#?/key/ 1", "…");
    check_body("#>END>key END 1", "…");
    check_body("\"\"\"a \"key\" b\"\"\" 1", "\"\"\"…\"\"\" 1)");
    check_body("{key} 1", "…");
    check_body("«key» 1", "…");
    check_body("\"\x95\\\" \"key\"", "…");
    CHECK_TEXT(lisp("(set-macro-character #\\$ 'text)\n(defun f () a$key$)\n", "APP::F", 2),
               "(defun f () a…");
}

TEST(doubt_ends_where_the_lisp_found_the_definition)
{
    const char *text = "(defun a () #?/\"/)\n(defun f ()\n  \"key\")\n";
    CHECK_TEXT(lisp(text, "APP::F", 2), "(defun f ()\n  \"…\")");
    CHECK_TEXT(lisp(text, "APP::G", 2), ABSENT);
}

TEST(a_string_or_comment_that_starts_earlier_holds_no_definition)
{
    CHECK_TEXT(lisp("(defvar *a* \"\n(defun f () key)\n\")\n", "APP::F", 2), ABSENT);
    CHECK_TEXT(lisp("#|\n(defun f () key)\n|#\n", "APP::F", 2), ABSENT);
}

TEST(only_the_form_that_defines_the_function_is_shown)
{
    const char *text =
        "(let ((key 1))\n  (defun cold () 1) (defun f ()\n    (lambda () 2)) (cold))\n";
    const char *expected = "                    (defun f ()\n    (lambda () 2))";
    CHECK_TEXT(lisp(text, "APP::F", 2), expected);
    CHECK_TEXT(lisp(text, "(COMMON-LISP:LAMBDA () :IN APP::F)", 3), expected);
    CHECK_TEXT(lisp("(defun f ()\n  \"doc\nmore\"\n  (lambda ()))\n", "(LAMBDA () :IN APP::F)", 4),
               "(defun f ()\n  \"…\n…\"\n  (lambda ()))");
}

TEST(definitions_are_known_by_any_kind_of_name)
{
    static const char *const cases[][2] = {
        {"(defmethod (setf lib:size) (x))",
         "(SB-PCL::FAST-METHOD (COMMON-LISP:SETF LIB:SIZE) (T))"},
        {"(web:define-easy-handler (primes :uri x))", "SHOP::PRIMES"},
        {"(defstruct (point) x)", "APP::MAKE-POINT"},
        {"(defun |a b| ())", "APP::|a b|"},
        {"(defun λ-é ())", "APP::Λ-É"},
        {"(test sums (is 1))", "APP::SUMS"},
        {"(flet ())", "(COMMON-LISP:FLET F :IN \"SYS:SRC;A.LISP\")"},
        {"(loop)", "(COMMON-LISP:LAMBDA () :IN \"/src/a.lisp\")"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_TEXT(lisp(cases[i][0], cases[i][1], 1), cases[i][0]);
}

TEST(a_file_that_does_not_define_the_function_gives_nothing)
{
    CHECK_TEXT(lisp("root:key:19000:0:::\n", "APP::ROOT", 1), ABSENT);
    CHECK_TEXT(lisp("(defun other () key)\n", "APP::F", 1), ABSENT);
    CHECK_TEXT(lisp("(:password key)\n", "(LAMBDA () :IN \"/src/a.lisp\")", 1), ABSENT);
    CHECK_TEXT(shown_as("a.c", "root:key:19000\n", "root", 1, SOURCE_FULL), ABSENT);
    CHECK_TEXT(shown_as("a.f90", "f(x) ! key\n", "f", 1, SOURCE_CODE), ABSENT);
}

TEST(c_comments_and_strings_are_left_out)
{
    const char *text =
        "/* \" */ int f(void) // a \\\n  key\n{\n"
        "    g(\"a\\\"b\", '\"', '\\'', 'key1', 1'000, R\"x(a)\" key)x\"); /* a\n key */\n"
        "#if 0\n  don't\n#endif\n}\n";
    CHECK_TEXT(shown_as("a.c", text, "f.part.0", 1, SOURCE_CODE),
               "  int f(void)\n\n{\n    g(\"…\", '\"', '\\'', '…', 1'000, R\"…\");\n\n\n\n\n}");
}

TEST(full_source_keeps_them_whatever_the_encoding)
{
    const char *text = "\xef\xbb\xbf(defun f ()\r\n\t\"caf\xe9 λ\") ; why\r\n";
    CHECK_TEXT(shown_as("a.lisp", text, "F", 1, SOURCE_FULL), "(defun f ()\n\t\"café λ\") ; why");
}

TEST(any_text_is_scanned_to_its_end)
{
    static const char *const pieces[] = {
        "#",  "|",  "\"", "\\", "(", ")", ";",     "\n",   "#+nil ",
        "#?", "${", "'",  "/",  "*", "R", "#if 0", "\xe9", "(set-macro-character #\\"};
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_append_text(&text, round % 2 ? "(defun f " : "f(");
        for (uint64_t left = unit_random(&seed) % 12; left--;)
            buffer_append_text(&text, pieces[unit_random(&seed) % COUNT_OF(pieces)]);
        const char *shown = shown_as(round % 2 ? "a.lisp" : "a.c", text.bytes,
                                     round % 2 ? "F" : "f", 1, SOURCE_CODE);
        CHECK(!strpbrk(shown, "\1\2\3\4"));
    }
}
