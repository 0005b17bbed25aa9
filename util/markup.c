#include "util/markup.h"

#include "util/text.h"

#include <string.h>

static const struct replacement {
    const char *from, *to;
} replacements[] = {
    {"&", "&amp;"},
    {"<", "&lt;"},
    {">", "&gt;"},
    {"\xef\xbf\xbe", "\xef\xbf\xbd"},
    {"\xef\xbf\xbf", "\xef\xbf\xbd"},
};

static const struct replacement *replacement_at(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(replacements); i++)
        if (*text == *replacements[i].from && text_starts_with(text, replacements[i].from))
            return &replacements[i];
    return NULL;
}

void markup_append_text(struct buffer *out, const char *text)
{
    AUTO_BUFFER struct buffer printable = {0};
    text_append_printable(&printable, text);
    for (const char *at = buffer_text(&printable); *at;) {
        const struct replacement *replacement = replacement_at(at);
        if (replacement) {
            buffer_append_text(out, replacement->to);
            at += strlen(replacement->from);
        } else {
            buffer_append(out, at++, 1);
        }
    }
}
