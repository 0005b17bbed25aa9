#include "profile/lisp_name.h"

#include "util/text.h"
#include "util/unicode.h"

#include <ctype.h>
#include <string.h>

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

struct lisp_home lisp_name_home(const char *name,
                                bool (*is_system_package)(const void *context, const char *package),
                                const void *context)
{
    struct lisp_home home = {0};
    struct buffer *package = &home.package;
    AUTO_LEXER struct lexer lexer = {name};
    for (enum token_kind before = TOKEN_END; lexer_next(&lexer); before = lexer.kind) {
        bool is_head = before == TOKEN_OPEN && lexer.depth == 1;
        bool is_settled = package->size && !is_system_package(context, buffer_text(package));
        if (lexer.is_keyword && lexer.depth == 1 && buffer_is(&lexer.text, "IN")) {
            if (lexer_next(&lexer) == TOKEN_STRING) {
                buffer_set(&home.file, buffer_text(&lexer.text));
                if (!is_settled)
                    buffer_set(package, "");
                break;
            }
            buffer_set(package, buffer_text(&lexer.package));
        } else if (lexer.package.size && !is_head && !is_settled &&
                   !buffer_is(&lexer.text, "NIL") &&
                   (!package->size || !is_system_package(context, buffer_text(&lexer.package)))) {
            buffer_set(package, buffer_text(&lexer.package));
        }
    }
    return home;
}

/* Whether the PART of TYPED's token stands for ACTUAL. Bars ask for one spelling alone. */
static bool spells(const struct lexer *typed, const struct buffer *part, const char *actual)
{
    if (typed->reading != READING_ANY_CASE || typed->has_escapes)
        return buffer_is(part, actual);
    return unicode_same_folded(buffer_text(part), actual);
}

bool lisp_name_is_package(const char *package, const char *typed, enum reading reading)
{
    AUTO_LEXER struct lexer lexer = {typed, reading, .is_typed = true};
    lexer_next(&lexer);
    lexer_expand_nickname(&lexer.text);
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
        lexer_next(&actual);
        lexer_next(&wanted);
        if (!is_same_token(&actual, &wanted))
            return false;
    } while (actual.kind != TOKEN_END);
    return true;
}

bool lisp_name_defines(const char *name, const char *typed, enum reading reading)
{
    AUTO_LEXER struct lexer actual = {name};
    AUTO_LEXER struct lexer wanted = {without_quote(typed), reading, .is_typed = true};
    if (lexer_next(&actual) != TOKEN_OPEN)
        return false;
    lexer_next(&actual); /* the kind of definition, such as FLET */
    lexer_next(&actual);
    lexer_next(&wanted);
    return actual.kind == TOKEN_ATOM && is_same_token(&actual, &wanted) &&
           lexer_next(&wanted) == TOKEN_END;
}
