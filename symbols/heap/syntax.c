#include "symbols/heap/syntax.h"

#include "util/pattern.h"
#include "util/text.h"
#include "util/unicode.h"
#include "util/vector.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* What a character is to the reader. */
enum constituent { LETTER, DIGIT, SIGN, DOT, SLASH, EXTENSION, ORDINARY, NEEDS_ESCAPE };

static enum constituent classify_beyond_ascii(uint32_t character)
{
    if (character < 0xa0 || unicode_upcase(character) != character)
        return NEEDS_ESCAPE;
    return unicode_has_case(character) ? LETTER : ORDINARY;
}

static enum constituent classify(uint32_t character)
{
    static const char *const members[] = {
        [LETTER] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
        [DIGIT] = "0123456789",
        [SIGN] = "+-",
        [DOT] = ".",
        [SLASH] = "/",
        [EXTENSION] = "^_",
        [ORDINARY] = "!$%&*<=>?@[]{}~",
    };
    if (character >= 0x80)
        return classify_beyond_ascii(character);
    for (size_t kind = 0; kind < COUNT_OF(members); kind++)
        if (strchr(members[kind], (int)character))
            return kind;
    return NEEDS_ESCAPE;
}

static bool is_number(const char *token)
{
    return pattern_matches("[-+]?([0-9]+/[0-9]+|([0-9]+[.]?|[0-9]*[.][0-9]+)([DEFLS][-+]?[0-9]+)?)",
                           token);
}

static bool is_normalized(const char *name)
{
    AUTO_BUFFER struct buffer normal = {0};
    buffer_append_text(&normal, name);
    unicode_normalize(&normal);
    return strcmp(buffer_text(&normal), name) == 0;
}

/*
 * A token needs bars if it has a character that does, has only dots, or is a potential number
 * (CLHS 2.3.1.1). SBCL also lets letters stand together between a dot and the first digit, unless
 * only dots come before them.
 */
static bool needs_bars(const char *name, enum syntax syntax)
{
    bool may_be_number = true, has_digit = false, has_dot = false;
    size_t count = 0, leading_dots = 0;
    enum constituent last = DOT;
    const char *whole = name;
    for (size_t left = strlen(name); left; count++) {
        uint32_t character;
        size_t length = text_decode(name, left, &character);
        enum constituent kind = length ? classify(character) : NEEDS_ESCAPE;
        if (kind == NEEDS_ESCAPE)
            return true;
        bool letters_may_touch = has_dot && !has_digit && count != leading_dots + 1;
        if (kind == ORDINARY || (count == 0 && (kind == LETTER || kind == SLASH)) ||
            (kind == LETTER && last == LETTER && !letters_may_touch))
            may_be_number = false;
        has_digit |= kind == DIGIT;
        has_dot |= kind == DOT;
        leading_dots += kind == DOT && leading_dots == count;
        last = kind;
        name += length;
        left -= length;
    }
    return leading_dots == count || (may_be_number && has_digit && last != SIGN &&
                                     (syntax == SYNTAX_SBCL || is_number(whole)));
}

static void append_delimited(struct buffer *out, const char *text, char delimiter)
{
    buffer_append(out, &delimiter, 1);
    for (; *text; text++) {
        if (*text == delimiter || *text == '\\')
            buffer_append_text(out, "\\");
        buffer_append(out, text, 1);
    }
    buffer_append(out, &delimiter, 1);
}

static void append_token(struct buffer *out, const char *name, enum syntax syntax)
{
    if (needs_bars(name, syntax) || (syntax == SYNTAX_SBCL && !is_normalized(name)))
        append_delimited(out, name, '|');
    else
        buffer_append_text(out, name);
}

void syntax_append_string(struct buffer *out, const char *text)
{
    append_delimited(out, text, '"');
}

static void negate(uint64_t *words, size_t count)
{
    bool carry = true;
    for (size_t i = 0; i < count; i++) {
        words[i] = ~words[i] + carry;
        carry = carry && words[i] == 0;
    }
}

/* Returns the remainder. */
static uint64_t divide(uint64_t *words, size_t count, uint64_t divisor)
{
    unsigned __int128 rest = 0;
    for (size_t i = count; i-- > 0;) {
        rest = rest << 64 | words[i];
        words[i] = (uint64_t)(rest / divisor);
        rest %= divisor;
    }
    return (uint64_t)rest;
}

static void append_magnitude(struct buffer *out, uint64_t *words, size_t count)
{
    uint64_t last_digits = divide(words, count, UINT64_C(1000000000000000000));
    while (count && words[count - 1] == 0)
        count--;
    if (count)
        append_magnitude(out, words, count);
    buffer_printf(out, "%0*" PRIu64, count ? 18 : 1, last_digits);
}

void syntax_append_integer(struct buffer *out, uint64_t *words, size_t count)
{
    if (count && (int64_t)words[count - 1] < 0) {
        buffer_append_text(out, "-");
        negate(words, count);
    }
    append_magnitude(out, words, count);
}

enum { MAX_FLOAT_DIGITS = 17 };

/* Finds the fewest digits that read back as MAGNITUDE, and returns the first one's power of ten. */
static int shortest_digits(double magnitude, bool is_double, struct buffer *digits)
{
    char text[MAX_FLOAT_DIGITS + 16];
    for (int precision = 0; precision < MAX_FLOAT_DIGITS; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, magnitude);
        if (is_double ? strtod(text, NULL) == magnitude : strtof(text, NULL) == magnitude)
            break;
    }
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9')
            buffer_append(digits, at, 1);
    return (int)strtol(at + 1, NULL, 10);
}

void syntax_append_float(struct buffer *out, double number, bool is_double)
{
    AUTO_BUFFER struct buffer digits = {0};
    int power = shortest_digits(fabs(number), is_double, &digits);
    bool is_plain = power >= -3 && power < 7;
    int before_point = is_plain ? power + 1 : 1;
    while ((int)digits.size <= before_point)
        buffer_append_text(&digits, "0");

    buffer_append_text(out, signbit(number) ? "-" : "");
    if (before_point > 0)
        buffer_printf(out, "%.*s.%s", before_point, digits.bytes, digits.bytes + before_point);
    else
        buffer_printf(out, "0.%.*s%s", -before_point, "00", buffer_text(&digits));
    if (is_double || !is_plain)
        buffer_printf(out, "%c%d", is_double ? 'd' : 'e', is_plain ? 0 : power);
}

static const char *character_name(uint32_t character)
{
    static const char *const controls[] = {
        "Nul", "Soh",  "Stx",    "Etx", "Eot", "Enq", "Ack", "Bel", "Backspace", "Tab", "Newline",
        "Vt",  "Page", "Return", "So",  "Si",  "Dle", "Dc1", "Dc2", "Dc3",       "Dc4", "Nak",
        "Syn", "Etb",  "Can",    "Em",  "Sub", "Esc", "Fs",  "Gs",  "Rs",        "Us",
    };
    if (character < COUNT_OF(controls))
        return controls[character];
    return character == 0x7f ? "Rubout" : NULL;
}

void syntax_append_code_point(struct buffer *out, uint32_t character)
{
    if (character == 0 || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = 0xfffd;
    static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    uint8_t bytes[4] = {lead[extra] | character >> 6 * extra};
    for (unsigned i = 1; i <= extra; i++)
        bytes[i] = 0x80 | (character >> 6 * (extra - i) & 0x3f);
    buffer_append(out, bytes, extra + 1);
}

void syntax_append_character(struct buffer *out, uint32_t character)
{
    const char *name = character_name(character);
    buffer_printf(out, "#\\%s", name ? name : "");
    if (!name)
        syntax_append_code_point(out, character);
}

void syntax_append_symbol(struct buffer *out, enum syntax syntax, const char *package,
                          bool is_external, const char *name)
{
    if (!package) {
        buffer_append_text(out, "#:");
    } else if (strcmp(package, "KEYWORD") == 0) {
        buffer_append_text(out, ":");
    } else {
        append_token(out, package, syntax);
        buffer_append_text(out, is_external ? ":" : "::");
    }
    append_token(out, name, syntax);
}
