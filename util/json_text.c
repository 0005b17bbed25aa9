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
