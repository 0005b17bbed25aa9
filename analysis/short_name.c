#include "analysis/short_name.h"

#include "profile/lisp_lexer.h"
#include "profile/name_shape.h"
#include "util/text.h"

#include <string.h>

const char *short_file_name(const char *path)
{
    const char *name = text_base_name(path), *logical = strrchr(name, ';');
    return name == path && logical ? logical + 1 : name;
}

struct writer {
    struct buffer *out;
    const char *place;
    struct buffer said; /* the package that goes without saying */
    bool is_local;      /* what comes before :IN is a local name, and needs no package */
};

static void write_token(struct writer *writer, const struct lexer *lexer, bool follows_in)
{
    if (follows_in && lexer->kind == TOKEN_STRING) {
        buffer_append_text(writer->out,
                           writer->place ?: short_file_name(buffer_text(&lexer->text)));
        return;
    }
    bool is_standard = buffer_is(&lexer->package, "COMMON-LISP");
    if (is_standard && writer->is_local && lexer->depth == 1 && buffer_is(&lexer->text, "NIL")) {
        buffer_append_text(writer->out, "()");
        return;
    }
    bool is_bare =
        writer->is_local || is_standard || buffer_is(&lexer->package, buffer_text(&writer->said));
    const char *start = is_bare ? lexer->symbol : lexer->start;
    buffer_append(writer->out, start, lexer->at - start);
    if (!is_bare && lexer->package.size)
        buffer_set(&writer->said, buffer_text(&lexer->package));
}

void short_name_append(struct buffer *out, const char *name, const char *place)
{
    AUTO_NAME_SHAPE struct name_shape shape = name_shape_of(name);
    AUTO_LEXER struct lexer lexer = {name};
    bool is_method = shape.kind == NAME_METHOD;
    for (int i = 0; is_method && i < 2; i++)
        lexer_next(&lexer);
    struct writer writer = {out, place,
                            .is_local = shape.kind == NAME_LOCAL && strstr(name, " :IN ")};
    bool follows_in = false, needs_space = false;
    while (lexer_next(&lexer) && !(is_method && lexer.depth == 0)) {
        if (needs_space && lexer.start[-1] == ' ')
            buffer_append_text(out, " ");
        needs_space = true;
        write_token(&writer, &lexer, follows_in);
        follows_in = lexer.is_keyword && lexer.depth == 1 && buffer_is(&lexer.text, "IN");
        writer.is_local &= !follows_in;
    }
    buffer_deinit(&writer.said);
}
