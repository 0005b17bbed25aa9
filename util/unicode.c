#include "util/unicode.h"

#include "util/text.h"

#include <locale.h>
#include <string.h>
#include <utf8proc.h>

enum { SHARP_S = 0xdf };

uint32_t unicode_upcase(uint32_t character)
{
    int32_t lower = (int32_t)character, upper = utf8proc_toupper(lower);
    /* Unlike Unicode's own tables, utf8proc gives ß a capital. */
    bool are_partners = lower != SHARP_S && utf8proc_tolower(upper) == lower &&
                        utf8proc_category(upper) == UTF8PROC_CATEGORY_LU;
    return are_partners ? (uint32_t)upper : character;
}

static uint32_t downcase(uint32_t character)
{
    return (uint32_t)utf8proc_tolower((int32_t)character);
}

bool unicode_has_case(uint32_t character)
{
    uint32_t lower = downcase(character);
    return unicode_upcase(lower) != lower &&
           (character == lower || character == unicode_upcase(lower));
}

static void append_character(struct buffer *out, uint32_t character)
{
    uint8_t bytes[4];
    buffer_append(out, bytes, (size_t)utf8proc_encode_char((int32_t)character, bytes));
}

static void map_characters(struct buffer *text, uint32_t (*map)(uint32_t))
{
    AUTO_BUFFER struct buffer old = *text;
    *text = (struct buffer){0};
    for (size_t at = 0; at < old.size;) {
        uint32_t character;
        size_t length = text_decode(old.bytes + at, old.size - at, &character);
        if (length)
            append_character(text, map(character));
        else
            buffer_append(text, old.bytes + at, 1);
        at += length ?: 1;
    }
}

void unicode_upcase_text(struct buffer *text)
{
    map_characters(text, unicode_upcase);
}

void unicode_normalize(struct buffer *text)
{
    if (text_length(buffer_text(text)) == text->size)
        return;
    AUTO_FREE uint8_t *normal = utf8proc_NFKC((const uint8_t *)text->bytes);
    if (normal) {
        buffer_resize(text, 0);
        buffer_append_text(text, (const char *)normal);
    }
}

/* Unicode's full folding would make one word of Maße and Masse. */
static char *fold(const char *text)
{
    struct buffer folded = {0};
    buffer_append_text(&folded, text);
    unicode_normalize(&folded);
    map_characters(&folded, downcase);
    return buffer_take(&folded);
}

bool unicode_same_folded(const char *first, const char *second)
{
    AUTO_FREE char *a = fold(first);
    AUTO_FREE char *b = fold(second);
    return strcmp(a, b) == 0;
}

bool unicode_holds_folded(const char *text, const char *part)
{
    AUTO_FREE char *whole = fold(text);
    AUTO_FREE char *wanted = fold(part);
    return strstr(whole, wanted) != NULL;
}

char *unicode_from_typed(const char *typed)
{
    size_t size = strlen(typed);
    locale_t users = text_is_valid(typed, size) ? NULL : newlocale(LC_CTYPE_MASK, "", NULL);
    if (!users)
        return copy_bytes(typed, size);
    AUTO_FREE wchar_t *characters = allocate(size + 1, sizeof *characters);
    locale_t usual = uselocale(users);
    size_t count = mbstowcs(characters, typed, size);
    freelocale(uselocale(usual));
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; count != (size_t)-1 && i < count; i++)
        append_character(&text, (uint32_t)characters[i]);
    bool is_sound = text.size && text_is_valid(text.bytes, text.size);
    return is_sound ? buffer_take(&text) : copy_bytes(typed, size);
}
