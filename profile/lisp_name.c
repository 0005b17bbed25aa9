#include "profile/lisp_name.h"

#include "util/text.h"

#include <ctype.h>
#include <string.h>

enum token_kind { TOKEN_END, TOKEN_OPEN, TOKEN_CLOSE, TOKEN_STRING, TOKEN_ATOM };

/* Splits a name as the Lisp reader would. The other fields describe the last token. */
struct lexer {
    const char *at;
    enum token_kind kind;
    int depth; /* of the lists that are open */
    bool is_keyword;
    struct buffer package, text;
};

#define AUTO_LEXER CLEANUP(lexer_deinit)

static void lexer_deinit(struct lexer *lexer)
{
    buffer_deinit(&lexer->package);
    buffer_deinit(&lexer->text);
}

static bool holds(const struct buffer *buffer, const char *text)
{
    return strcmp(buffer_text(buffer), text) == 0;
}

static void replace(struct buffer *buffer, const char *text)
{
    buffer_consume(buffer, buffer->size);
    buffer_append_text(buffer, text);
}

static void expand_nickname(struct buffer *package)
{
    if (holds(package, "CL"))
        replace(package, "COMMON-LISP");
    else if (holds(package, "CL-USER"))
        replace(package, "COMMON-LISP-USER");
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
    if (!holds(&lexer->text, "#"))
        replace(&lexer->package, buffer_text(&lexer->text));
    expand_nickname(&lexer->package);
    replace(&lexer->text, "");
    lexer->at += strspn(lexer->at, ":");
}

static void read_atom(struct lexer *lexer)
{
    while (*lexer->at && !strchr("()\" \t\n", *lexer->at)) {
        if (*lexer->at == '|') {
            read_quoted(lexer, '|');
        } else if (*lexer->at == ':') {
            read_package_marker(lexer);
        } else if (*lexer->at == '\\' && lexer->at[1]) {
            buffer_append(&lexer->text, lexer->at + 1, 1);
            lexer->at += 2;
        } else {
            char upper = (char)toupper((unsigned char)*lexer->at++);
            buffer_append(&lexer->text, &upper, 1);
        }
    }
}

static enum token_kind next_token(struct lexer *lexer)
{
    replace(&lexer->package, "");
    replace(&lexer->text, "");
    lexer->is_keyword = false;
    lexer->at += strspn(lexer->at, " \t\n");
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

/* The package of a C++ or Rust name has small letters; a printed Lisp name has them in bars. */
bool lisp_name_is_plausible(const char *name)
{
    const char *start = name + strspn(name, "(");
    if (start != name && (*start == ':' || text_starts_with(start, "LAMBDA ")))
        return true;
    size_t length = strcspn(start, ":|( abcdefghijklmnopqrstuvwxyz");
    if (start[length] == '|')
        return length == 0;
    if (start[length] == ' ')
        return start != name && length > 0;
    const char *symbol = start + length + strspn(start + length, ":");
    return length > 0 && start[length] == ':' &&
           !islower((unsigned char)symbol[strcspn(symbol, "|\" abcdefghijklmnopqrstuvwxyz")]);
}

void lisp_home_deinit(struct lisp_home *home)
{
    buffer_deinit(&home->package);
    buffer_deinit(&home->file);
}

struct lisp_home lisp_name_home(const char *name, bool (*is_system_package)(const char *package))
{
    struct lisp_home home = {0};
    struct buffer *package = &home.package;
    AUTO_LEXER struct lexer lexer = {name};
    for (enum token_kind before = TOKEN_END; next_token(&lexer); before = lexer.kind) {
        bool is_head = before == TOKEN_OPEN && lexer.depth == 1;
        bool is_settled = package->size && !is_system_package(buffer_text(package));
        if (lexer.is_keyword && lexer.depth == 1 && holds(&lexer.text, "IN")) {
            if (next_token(&lexer) == TOKEN_STRING) {
                replace(&home.file, buffer_text(&lexer.text));
                if (!is_settled)
                    replace(package, "");
                break;
            }
            replace(package, buffer_text(&lexer.package));
        } else if (lexer.package.size && !is_head && !is_settled && !holds(&lexer.text, "NIL") &&
                   (!package->size || !is_system_package(buffer_text(&lexer.package)))) {
            replace(package, buffer_text(&lexer.package));
        }
    }
    return home;
}

bool lisp_name_is_package(const char *package, const char *typed)
{
    AUTO_LEXER struct lexer lexer = {typed};
    next_token(&lexer);
    expand_nickname(&lexer.text);
    return *package && (strcmp(package, typed) == 0 || holds(&lexer.text, package));
}

static bool is_same_token(const struct lexer *actual, const struct lexer *typed)
{
    return actual->kind == typed->kind && actual->is_keyword == typed->is_keyword &&
           holds(&actual->text, buffer_text(&typed->text)) &&
           (!typed->package.size || holds(&actual->package, buffer_text(&typed->package)));
}

static const char *without_quote(const char *typed)
{
    return text_starts_with(typed, "#'") ? typed + 2 : typed + (*typed == '\'');
}

bool lisp_name_matches(const char *name, const char *typed)
{
    AUTO_LEXER struct lexer actual = {name};
    AUTO_LEXER struct lexer wanted = {without_quote(typed)};
    do {
        next_token(&actual);
        next_token(&wanted);
        if (!is_same_token(&actual, &wanted))
            return false;
    } while (actual.kind != TOKEN_END);
    return true;
}

bool lisp_name_defines(const char *name, const char *typed)
{
    AUTO_LEXER struct lexer actual = {name};
    AUTO_LEXER struct lexer wanted = {without_quote(typed)};
    if (next_token(&actual) != TOKEN_OPEN)
        return false;
    next_token(&actual); /* the kind of definition, such as FLET */
    next_token(&actual);
    next_token(&wanted);
    return actual.kind == TOKEN_ATOM && is_same_token(&actual, &wanted) &&
           next_token(&wanted) == TOKEN_END;
}
