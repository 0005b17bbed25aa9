#include "report/folded_name.h"

#include "profile/profile.h"
#include "util/text.h"

#define WIDE_SEMICOLON "；"
#define WIDE_HASH "＃"

/* Appends the SIZE bytes of TEXT with each OLD replaced by NEW. */
static void append_replacing(struct buffer *out, const char *text, size_t size, const char *old,
                             const char *new)
{
    const char *end = text + size;
    for (const char *found; (found = memmem(text, (size_t)(end - text), old, strlen(old)));
         text = found + strlen(old)) {
        buffer_append(out, text, (size_t)(found - text));
        buffer_append_text(out, new);
    }
    buffer_append(out, text, (size_t)(end - text));
}

bool folded_name_is_comment(const char *text)
{
    return text[0] == '#' && !(text[1] && strchr(":<'(\\", text[1]));
}

void folded_name_write(struct buffer *out, const char *name)
{
    AUTO_BUFFER struct buffer printable = {0};
    text_append_printable(&printable, *name ? name : NAME_UNKNOWN);
    const char *text = printable.bytes;
    size_t blanks = strspn(text, " ");
    if (folded_name_is_comment(text + blanks)) {
        buffer_append(out, text, blanks);
        buffer_append_text(out, WIDE_HASH);
        text += blanks + 1;
    }
    append_replacing(out, text, strlen(text), ";", WIDE_SEMICOLON);
}

void folded_name_read(struct buffer *out, const char *text, size_t size)
{
    size_t mark = strlen(WIDE_HASH);
    if (size >= mark && memcmp(text, WIDE_HASH, mark) == 0) {
        buffer_append_text(out, "#");
        text += mark;
        size -= mark;
    }
    append_replacing(out, text, size, WIDE_SEMICOLON, ";");
}
