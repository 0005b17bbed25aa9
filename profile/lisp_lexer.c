#include "profile/lisp_lexer.h"

#include "util/text.h"
#include "util/unicode.h"

#include <string.h>

void lexer_deinit(struct lexer *lexer)
{
    buffer_deinit(&lexer->package);
    buffer_deinit(&lexer->text);
}

void lexer_expand_nickname(struct buffer *package)
{
    if (buffer_is(package, "CL"))
        buffer_set(package, "COMMON-LISP");
    else if (buffer_is(package, "CL-USER"))
        buffer_set(package, "COMMON-LISP-USER");
}

/* Reads from an opening DELIMITER to past the closing one. */
static void read_quoted(struct lexer *lexer, char delimiter)
{
    for (lexer->at++; *lexer->at && *lexer->at != delimiter; lexer->at++) {
        lexer->at += *lexer->at == '\\' && lexer->at[1];
        buffer_append(&lexer->text, lexer->at, 1);
    }
    lexer->at += *lexer->at != '\0';
}

static void read_package_marker(struct lexer *lexer)
{
    lexer->is_keyword = !lexer->text.size;
    if (!buffer_is(&lexer->text, "#"))
        buffer_set(&lexer->package, buffer_text(&lexer->text));
    lexer_expand_nickname(&lexer->package);
    buffer_set(&lexer->text, "");
    lexer->has_escapes = false;
    lexer->at += strspn(lexer->at, ":");
    if (lexer->package.size)
        lexer->symbol = lexer->at;
}

/* Nearly every name is, and then no reading changes it. */
static bool is_upper_ascii(const char *text, size_t size)
{
    while (size && (unsigned char)text[size - 1] < 'a')
        size--;
    return !size;
}

/* Reads at least one byte, and on to the next that is no plain part of a symbol. */
static void read_unescaped(struct lexer *lexer)
{
    size_t size = 1 + strcspn(lexer->at + 1, "()\" \t\n|:\\");
    const char *start = lexer->at;
    lexer->at += size;
    if (is_upper_ascii(start, size)) {
        buffer_append(&lexer->text, start, size);
        return;
    }
    AUTO_BUFFER struct buffer run = {0};
    buffer_append(&run, start, size);
    if (lexer->is_typed && lexer->reading != READING_PLAIN)
        unicode_normalize(&run);
    /* A printed letter that is still small has no capital in that Lisp, unless it is in ASCII. */
    if (lexer->is_typed || text_length(run.bytes) == run.size)
        unicode_upcase_text(&run);
    buffer_append(&lexer->text, run.bytes, run.size);
}

static void read_atom(struct lexer *lexer)
{
    while (*lexer->at && !strchr("()\" \t\n", *lexer->at)) {
        if (*lexer->at == '|') {
            read_quoted(lexer, '|');
            lexer->has_escapes = true;
        } else if (*lexer->at == ':') {
            read_package_marker(lexer);
        } else if (*lexer->at == '\\' && lexer->at[1]) {
            buffer_append(&lexer->text, lexer->at + 1, 1);
            lexer->at += 2;
            lexer->has_escapes = true;
        } else {
            read_unescaped(lexer);
        }
    }
}

enum token_kind lexer_next(struct lexer *lexer)
{
    buffer_set(&lexer->package, "");
    buffer_set(&lexer->text, "");
    lexer->is_keyword = lexer->has_escapes = false;
    lexer->at += strspn(lexer->at, " \t\n");
    lexer->start = lexer->symbol = lexer->at;
    switch (*lexer->at) {
    case '\0':
        return lexer->kind = TOKEN_END;
    case '(':
        lexer->at++;
        lexer->depth++;
        return lexer->kind = TOKEN_OPEN;
    case ')':
        lexer->at++;
        lexer->depth--;
        return lexer->kind = TOKEN_CLOSE;
    case '"':
        read_quoted(lexer, '"');
        return lexer->kind = TOKEN_STRING;
    default:
        read_atom(lexer);
        return lexer->kind = TOKEN_ATOM;
    }
}
