#include "profile/lisp_name.h"

#include "util/text.h"
#include "util/unicode.h"

#include <ctype.h>
#include <string.h>

enum token_kind { TOKEN_END, TOKEN_OPEN, TOKEN_CLOSE, TOKEN_STRING, TOKEN_ATOM };

/* Splits a name as the Lisp reader would. The other fields describe the last token. */
struct lexer {
    const char *at;
    enum reading reading;
    bool is_typed; /* or else printed by a Lisp, whose reader has had its way already */
    enum token_kind kind;
    int depth; /* of the lists that are open */
    bool is_keyword;
    bool has_escapes; /* after its package */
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
    lexer->has_escapes = false;
    lexer->at += strspn(lexer->at, ":");
}

/* Reads at least one byte, and on to the next that is no plain part of a symbol. */
static void read_unescaped(struct lexer *lexer)
{
    size_t size = 1 + strcspn(lexer->at + 1, "()\" \t\n|:\\");
    AUTO_BUFFER struct buffer run = {0};
    buffer_append(&run, lexer->at, size);
    lexer->at += size;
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

static enum token_kind next_token(struct lexer *lexer)
{
    replace(&lexer->package, "");
    replace(&lexer->text, "");
    lexer->is_keyword = lexer->has_escapes = false;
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

/* Whether the PART of TYPED's token stands for ACTUAL. Bars ask for one spelling alone. */
static bool spells(const struct lexer *typed, const struct buffer *part, const char *actual)
{
    if (typed->reading != READING_ANY_CASE || typed->has_escapes)
        return holds(part, actual);
    return unicode_same_folded(buffer_text(part), actual);
}

bool lisp_name_is_package(const char *package, const char *typed, enum reading reading)
{
    AUTO_LEXER struct lexer lexer = {typed, reading, .is_typed = true};
    next_token(&lexer);
    expand_nickname(&lexer.text);
    return *package && (strcmp(package, typed) == 0 || spells(&lexer, &lexer.text, package));
}

static bool is_same_token(const struct lexer *actual, const struct lexer *typed)
{
    /* Bars show that the Lisp's own reader would have changed the name, as SBCL's does |X²|. */
    if (typed->reading == READING_PLAIN && actual->has_escapes && !typed->has_escapes)
        return false;
    return actual->kind == typed->kind && actual->is_keyword == typed->is_keyword &&
           spells(typed, &typed->text, buffer_text(&actual->text)) &&
           (!typed->package.size || spells(typed, &typed->package, buffer_text(&actual->package)));
}

static const char *without_quote(const char *typed)
{
    return text_starts_with(typed, "#'") ? typed + 2 : typed + (*typed == '\'');
}

bool lisp_name_matches(const char *name, const char *typed, enum reading reading)
{
    AUTO_LEXER struct lexer actual = {name};
    AUTO_LEXER struct lexer wanted = {without_quote(typed), reading, .is_typed = true};
    do {
        next_token(&actual);
        next_token(&wanted);
        if (!is_same_token(&actual, &wanted))
            return false;
    } while (actual.kind != TOKEN_END);
    return true;
}

bool lisp_name_defines(const char *name, const char *typed, enum reading reading)
{
    AUTO_LEXER struct lexer actual = {name};
    AUTO_LEXER struct lexer wanted = {without_quote(typed), reading, .is_typed = true};
    if (next_token(&actual) != TOKEN_OPEN)
        return false;
    next_token(&actual); /* the kind of definition, such as FLET */
    next_token(&actual);
    next_token(&wanted);
    return actual.kind == TOKEN_ATOM && is_same_token(&actual, &wanted) &&
           next_token(&wanted) == TOKEN_END;
}
