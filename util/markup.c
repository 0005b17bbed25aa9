#include "util/markup.h"

#include "util/text.h"

void markup_append_text(struct buffer *out, const char *text)
{
    AUTO_BUFFER struct buffer printable = {0};
    text_append_printable(&printable, text);
    for (size_t at = 0, length; at < printable.size; at += length) {
        uint32_t character;
        length = text_decode(printable.bytes + at, printable.size - at, &character);
        if (character == '&')
            buffer_append_text(out, "&amp;");
        else if (character == '<')
            buffer_append_text(out, "&lt;");
        else if (character == '>')
            buffer_append_text(out, "&gt;");
        else if (character == 0xfffe || character == 0xffff)
            buffer_append_text(out, "\ufffd");
        else
            buffer_append(out, printable.bytes + at, length);
    }
}
