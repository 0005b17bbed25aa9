#include "util/json_text.h"

#include "util/text.h"

#include <string.h>

void json_write_text(const char *text, FILE *out)
{
    putc_unlocked('"', out);
    for (size_t size = strlen(text), length; size; text += length, size -= length) {
        uint32_t character;
        length = text_decode(text, size, &character);
        if (!length) {
            fprintf(out, "\\\\x%02X", (unsigned char)*text);
            length = 1;
        } else if (character == '"' || character == '\\') {
            fprintf(out, "\\%c", *text);
        } else if (character == '<' || text_is_control(character)) {
            fprintf(out, "\\u%04x", character);
        } else {
            for (size_t i = 0; i < length; i++)
                putc_unlocked(text[i], out);
        }
    }
    putc_unlocked('"', out);
}

struct error *json_syntax_error(const json_error_t *fault)
{
    switch (json_error_code(fault)) {
    case json_error_out_of_memory:
        memory_exhausted();
    case json_error_premature_end_of_input:
        return error_create(ERROR_MALFORMED, "the JSON ends early, on line %d (was it cut short?)",
                            fault->line);
    case json_error_stack_overflow:
        return error_create(ERROR_LIMIT, "the JSON nests more than %d deep, which no profile does",
                            JSON_PARSER_MAX_DEPTH);
    case json_error_null_character:
        return error_create(ERROR_MALFORMED, "a string on line %d holds a NUL character",
                            fault->line);
    default:
        break;
    }
    AUTO_BUFFER struct buffer text = {0};
    text_append_printable(&text, fault->text);
    return error_create(ERROR_MALFORMED, "bad JSON on line %d, column %d: %s", fault->line,
                        fault->column, buffer_text(&text));
}
