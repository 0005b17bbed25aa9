#include "symbols/lisps.h"
#include "symbols/source/lisp_source.h"
#include "tests/unit.h"
#include "util/buffer.h"
#include "util/file.h"

#include <string.h>
#include <unistd.h>

#define OLD "SBCL 2.2.9.debian"
#define NEW "SBCL 2.6.5"

/* Checks the lines of forms 0, 1 and so on, a digit each, of the form read from POSITION. */
static void check_lines(const char *implementation, const char *text, uint32_t position,
                        const char *expected)
{
    AUTO_CLOSE int descriptor = unit_file(text, strlen(text));
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);
    struct lisp_sources *sources = lisp_sources_create();
    struct source_dialect dialect = {0};
    if (implementation)
        dialect = lisp_sbcl.dialect(implementation);
    struct code_function function = {"F", path, {.toplevel = position + 1}};
    AUTO_BUFFER struct buffer lines = {0};
    for (uint32_t form = 0; expected[form]; form++) {
        struct source_place place = {.toplevel = position + 1, .form = form};
        buffer_printf(&lines, "%u", lisp_sources_line(sources, &function, place, dialect).number);
    }
    lisp_sources_destroy(sources);
    CHECK_TEXT(buffer_text(&lines), expected);
}

TEST(a_form_starts_after_blanks_comments_and_forms_that_are_left_out)
{
    check_lines(NULL, "(a)\n; (b)\n#| (c) #| |#\n |#\r\n(d)", 3, "5");
    check_lines(NULL, "\xef\xbb\xbf#!/usr/bin/sbcl --script\n(a)", 0, "2");
    check_lines(OLD, "#+(or) (a) #+#:off (a)\n#+ccl (b)\n#-(and sbcl (not ecl)) (c)\n#+sbcl\n(d)",
                0, "5");
}

TEST(lists_are_numbered_depth_first)
{
    check_lines(OLD, "(defun f ()\n (a\n (b))\n #'c\n ( )\n (d))", 0, "123461");
}

TEST(parentheses_in_atoms_and_literals_are_no_lists)
{
    check_lines(NEW, "(a \"(\\\"(\" #\\( #\\; |(| b\\(\n #((x)) #s(y (z)) #2a((1)) #p\"(\"\n (b))",
                0, "131");
}

TEST(versions_differ_on_quoted_lists_and_commas)
{
    const char *quoted = "(a\n '(b)\n (c))", *comma = "(a\n `(b\n ,c)\n (d))";
    check_lines(OLD, quoted, 0, "1231");
    check_lines(NEW, quoted, 0, "1223");
    check_lines("SBCL 2.5.10.debian", quoted, 0, "1231");
    check_lines("SBCL 2.5.10.42-abcdef", quoted, 0, "1211");
    check_lines("SBCL 2.5.11", quoted, 0, "1223");
    check_lines(OLD, comma, 0, "12241");
    check_lines(NEW, comma, 0, "12234");
}

TEST(a_subform_in_doubt_gets_the_line_of_the_top_level_form)
{
    check_lines(NEW, "(a\n (b)\n #.(c)\n (d))", 0, "1211");
    check_lines(NEW, "(a\n #+custom (b)\n (c))", 0, "111");
    check_lines(NEW, "(a\n #+custom b\n (c))", 0, "131");
    check_lines(NEW, "(a\n #?\"b\"\n (c))", 0, "11");
    check_lines(NEW, "(a .\n (b)\n)", 0, "11");
}

TEST(there_is_no_line_where_the_top_level_form_is_in_doubt)
{
    check_lines(NEW, "#+custom (a)\n(b)", 0, "0");
    check_lines(NEW, "(edited\n (since))", 7, "0");
    check_lines(NEW, "(a)", 100, "0");
    check_lines(NEW, "", 0, "0");
}

TEST(top_level_forms_are_counted_until_one_may_or_may_not_be_there)
{
    const char *text = "(a #+custom b)\n\"c\" #+ccl (d)\n#+sbcl (e\n (f))\n#+custom (g)\n(h)";
    uint32_t first = TOPLEVEL_BY_NUMBER - 1; /* check_lines adds 1 */
    check_lines(OLD, text, first, "1");
    check_lines(OLD, text, first + 2, "34");
    check_lines(OLD, text, first + 3, "0");
}

TEST(deep_nesting_does_not_exhaust_the_stack)
{
    AUTO_BUFFER struct buffer text = {0};
    for (int i = 0; i < 500000; i++)
        buffer_append_text(&text, "('");
    check_lines(NEW, buffer_text(&text), 0, "11");
}

TEST(a_stated_line_needs_no_file)
{
    struct lisp_sources *sources = lisp_sources_create();
    struct code_function function = {"F", "/none"};
    struct source_dialect dialect = {0};
    struct source_place stated = {.line = 7}, form = {.toplevel = 1};
    CHECK_EQUAL(lisp_sources_line(sources, &function, stated, dialect).number, 7);
    struct source_line line = lisp_sources_line(sources, &function, form, dialect);
    CHECK(!line.number && !line.is_edited);
    lisp_sources_destroy(sources);
}

#define COLD "(defun cold ()\n 1)"
#define WARM "\n(defun warm ()\n (a))"
#define HEAT "\n(defun heat ()\n (b))"

enum { DATE = 1000000, EDITED = -1 };

static void rewrite(int descriptor, const char *text, time_t date)
{
    CHECK(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, text, strlen(text), 0) >= 0);
    CHECK(futimens(descriptor, (struct timespec[]){{date}, {date, 900000000}}) == 0);
}

/*
 * WARM was compiled from COLD WARM HEAT. The file holds FIRST, with DATE, at the first sample, and
 * LATER at the end. Returns the line of WARM's body.
 */
static int line_of_warm(uint32_t extent, const char *first, time_t date, const char *later)
{
    AUTO_CLOSE int descriptor = unit_file("", 0);
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);
    struct code_function warm = {"APP::WARM", path, {.toplevel = 1 + strlen(COLD)}, DATE, extent};
    struct lisp_sources *sources = lisp_sources_create();
    rewrite(descriptor, first, date);
    lisp_sources_keep(sources, &warm);
    rewrite(descriptor, later ?: first, DATE + 9);
    struct source_line line = lisp_sources_line(
        sources, &warm, (struct source_place){0, warm.place.toplevel, 1}, lisp_sbcl.dialect(NEW));
    lisp_sources_destroy(sources);
    return line.is_edited && !line.number ? EDITED : (int)line.number;
}

TEST(an_edit_within_the_second_of_the_date_is_noticed)
{
    CHECK_EQUAL(line_of_warm(0, COLD WARM HEAT, DATE, NULL), 4);
    CHECK_EQUAL(line_of_warm(0, ";\n" COLD WARM HEAT, DATE, NULL), EDITED);
    CHECK_EQUAL(line_of_warm(0, COLD HEAT WARM, DATE, NULL), EDITED);
    CHECK_EQUAL(line_of_warm(strlen(WARM), COLD "\n(defun warm ()\n\n (a))", DATE, NULL), EDITED);
}

TEST(under_another_date_a_form_must_have_its_place_length_and_name)
{
    CHECK_EQUAL(line_of_warm(strlen(WARM), COLD WARM HEAT, DATE + 5, NULL), 4);
    CHECK_EQUAL(line_of_warm(strlen(WARM), COLD HEAT WARM, DATE + 5, NULL), EDITED);
    CHECK_EQUAL(line_of_warm(0, COLD WARM HEAT, DATE + 5, NULL), EDITED);
}

TEST(a_form_is_followed_through_an_edit_after_its_first_sample)
{
    CHECK_EQUAL(line_of_warm(0, COLD WARM HEAT, DATE, COLD HEAT WARM), 6);
    CHECK_EQUAL(line_of_warm(0, COLD WARM HEAT, DATE, COLD "\n(defun warm ()\n (z))"), EDITED);
    CHECK_EQUAL(line_of_warm(0, COLD WARM HEAT, DATE, WARM WARM), EDITED);
}

TEST(a_lambda_has_no_line_if_a_method_shows_that_the_file_was_edited)
{
    AUTO_CLOSE int descriptor = unit_file("", 0);
    rewrite(descriptor, "(defmethod app:cold (x)\n (lambda ()))", DATE);
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);
    const char *names[] = {"(SB-PCL::FAST-METHOD APP:COLD (T))", "(SB-PCL::FAST-METHOD WARM (T))"};
    for (size_t is_edited = 0; is_edited < 2; is_edited++) {
        struct code_function method = {names[is_edited], path, {.toplevel = 1}, DATE};
        struct code_function lambda = {"(LAMBDA ())", path, {.toplevel = 1, .form = 2}, DATE};
        struct lisp_sources *sources = lisp_sources_create();
        lisp_sources_keep(sources, &method);
        struct source_line line =
            lisp_sources_line(sources, &lambda, lambda.place, lisp_sbcl.dialect(NEW));
        lisp_sources_destroy(sources);
        CHECK_EQUAL(line.number, is_edited ? 0 : 2);
    }
}
