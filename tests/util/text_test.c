#include "tests/unit.h"
#include "util/text.h"

TEST(invalid_bytes_become_escapes)
{
    AUTO_BUFFER struct buffer out = {0};
    static const char text[] = "λ\xff\xc0\x80\xed\xa0\x80\0!\xe2\x82";
    text_append_valid(&out, text, sizeof text - 1);
    CHECK_TEXT(out.bytes, "λ\\xFF\\xC0\\x80\\xED\\xA0\\x80\\x00!\\xE2\\x82");
}

TEST(controls_do_not_reach_a_terminal)
{
    AUTO_BUFFER struct buffer out = {0};
    text_append_printable(&out, "a\033[2J\n\xc2\x9bz");
    CHECK_TEXT(out.bytes, "a [2J  z");
}

TEST(text_is_shortened_by_characters)
{
    AUTO_BUFFER struct buffer out = {0};
    text_append_shortened(&out, "αβγδ", 3);
    text_append_shortened(&out, "αβγ", 3);
    CHECK_TEXT(out.bytes, "αβ…αβγ");
}

TEST(a_command_is_quoted_for_the_shell)
{
    AUTO_FREE char *line = text_shell_command((char *[]){"sbcl", "", "(f 'x)", NULL});
    CHECK_TEXT(line, "sbcl '' '(f '\\''x)'");
}

TEST(digits_are_grouped)
{
    CHECK_TEXT(text_grouped(999).text, "999");
    CHECK_TEXT(text_grouped(UINT64_MAX).text, "18,446,744,073,709,551,615");
}
