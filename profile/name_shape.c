#include "profile/name_shape.h"

#include "profile/lisp_lexer.h"
#include "util/vector.h"

#include <string.h>

/* No compiler nests names deeper, and each level reads the name again. */
enum { MAX_NESTING = 16 };

/* Where a list names the definition that holds it. */
enum place { PLACE_NONE, PLACE_WHOLE, PLACE_SECOND, PLACE_AFTER_IN, PLACE_LAST };

struct head {
    const char *symbol;
    enum name_kind kind;
    enum place holder;
};

static const struct head *head_named(const char *symbol)
{
    static const struct head generated = {"", NAME_GENERATED, PLACE_WHOLE};
    static const struct head heads[] = {
        {"LAMBDA", NAME_LOCAL, PLACE_AFTER_IN},
        {"FLET", NAME_LOCAL, PLACE_AFTER_IN},
        {"LABELS", NAME_LOCAL, PLACE_AFTER_IN},
        {"MACROLET", NAME_LOCAL, PLACE_AFTER_IN},
        {"INTERNAL", NAME_LOCAL, PLACE_LAST},
        {"FAST-METHOD", NAME_METHOD, PLACE_SECOND},
        {"SLOW-METHOD", NAME_METHOD, PLACE_SECOND},
        {"METHOD", NAME_METHOD, PLACE_SECOND},
        {"SETF", NAME_GLOBAL, PLACE_WHOLE},
        {"CAS", NAME_GLOBAL, PLACE_WHOLE},
        {"COMPILER-MACRO", NAME_GLOBAL, PLACE_WHOLE},
        {"MACRO-FUNCTION", NAME_GLOBAL, PLACE_SECOND},
        /* The entries to a function that take its arguments apart. */
        {"XEP", NAME_LOCAL, PLACE_SECOND},
        {"SPECIALIZED-XEP", NAME_LOCAL, PLACE_SECOND},
        {"TL-XEP", NAME_LOCAL, PLACE_SECOND},
        {"VARARGS-ENTRY", NAME_LOCAL, PLACE_SECOND},
        {"HAIRY-ARG-PROCESSOR", NAME_LOCAL, PLACE_SECOND},
        {"&OPTIONAL-PROCESSOR", NAME_LOCAL, PLACE_SECOND},
        {"&MORE-PROCESSOR", NAME_LOCAL, PLACE_SECOND},
        {"TOP-LEVEL-FORM", NAME_FORM, PLACE_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        if (strcmp(heads[i].symbol, symbol) == 0)
            return &heads[i];
    return &generated;
}

/* LEXER is past the head of a list. Returns the element at PLACE, to be freed; or NULL. */
static char *element_at(struct lexer *lexer, enum place place)
{
    const char *start = NULL, *end = NULL;
    bool is_wanted = place == PLACE_SECOND || place == PLACE_LAST;
    while (place != PLACE_NONE && lexer_next(lexer) && lexer->depth > 0) {
        const char *first = lexer->start;
        bool is_in = lexer->is_keyword && buffer_is(&lexer->text, "IN");
        while (lexer->depth > 1 && lexer_next(lexer))
            continue;
        if (is_wanted) {
            start = first;
            end = lexer->at;
        }
        is_wanted = place == PLACE_LAST || (place == PLACE_AFTER_IN && is_in);
    }
    return start ? copy_bytes(start, end - start) : NULL;
}

static enum name_kind follow(const char *name, int nesting, struct name_shape *shape)
{
    if ((*name != '(' && *name != '"') || nesting == MAX_NESTING) {
        buffer_set(&shape->holder, name);
        return NAME_GLOBAL;
    }
    AUTO_LEXER struct lexer lexer = {name};
    if (lexer_next(&lexer) == TOKEN_STRING) {
        if (nesting)
            buffer_set(&shape->file, buffer_text(&lexer.text));
        return NAME_FORM;
    }
    lexer_next(&lexer);
    const struct head *head = head_named(buffer_text(&lexer.text));
    if (head->holder == PLACE_WHOLE) {
        buffer_set(&shape->holder, name);
        return head->kind;
    }
    AUTO_FREE char *outer = element_at(&lexer, head->holder);
    return outer && follow(outer, nesting + 1, shape) == NAME_GENERATED ? NAME_GENERATED
                                                                        : head->kind;
}

struct name_shape name_shape_of(const char *name)
{
    struct name_shape shape = {0};
    shape.kind = follow(name, 0, &shape);
    return shape;
}

void name_shape_deinit(struct name_shape *shape)
{
    buffer_deinit(&shape->holder);
    buffer_deinit(&shape->file);
}
