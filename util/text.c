#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

size_t text_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (!size)
        return 0;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size < length)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

size_t text_length(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

bool text_is_valid(const char *text, size_t size)
{
    uint32_t character;
    for (size_t length; size; text += length, size -= length) {
        length = text_decode(text, size, &character);
        if (!length || !character)
            return false;
    }
    return true;
}

bool text_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0xfeff;
}

static void append_checked(struct buffer *out, const char *text, size_t size, bool keep_controls)
{
    buffer_reserve(out, size);
    while (size) {
        uint32_t character;
        size_t length = text_decode(text, size, &character);
        if (!length || !character) {
            buffer_printf(out, "\\x%02X", (unsigned char)*text);
            length = 1;
        } else if (!keep_controls && text_is_control(character)) {
            buffer_append(out, " ", 1);
        } else {
            buffer_append(out, text, length);
        }
        text += length;
        size -= length;
    }
}

void text_append_valid(struct buffer *out, const char *text, size_t size)
{
    append_checked(out, text, size, true);
}

void text_append_printable(struct buffer *out, const char *text)
{
    append_checked(out, text, strlen(text), false);
}

void text_append_shortened(struct buffer *out, const char *text, size_t limit)
{
    size_t characters = 0;
    const char *last = text;
    for (const char *at = text; *at; at++) {
        if ((*at & 0xc0) == 0x80)
            continue;
        if (characters++ == limit) {
            buffer_append(out, text, (size_t)(last - text));
            buffer_append_text(out, limit ? "…" : "");
            return;
        }
        last = at;
    }
    buffer_append_text(out, text);
}

void text_append_shell_word(struct buffer *out, const char *text)
{
    if (*text && !text[strspn(text, ALPHANUMERIC "_-+=/.,:@%")]) {
        buffer_append_text(out, text);
        return;
    }
    buffer_append_text(out, "'");
    for (; *text; text++) {
        if (*text == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append(out, text, 1);
    }
    buffer_append_text(out, "'");
}

#define MASK "***"
#define URL_ENDS " \t\n\"'"

/* In the name of a group of threads, a star stands for a number. */
static bool is_port(const char *text)
{
    size_t length = strspn(text, "0123456789*");
    return length && strchr(URL_ENDS "/?#,;)]>", text[length]) &&
           text[strcspn(text, URL_ENDS "/@")] != '@';
}

/*
 * Appends the user and the mask that TEXT, which follows "://", starts with, and returns the rest.
 * A password may hold anything, and its "@" may have been cut off, as the kernel does to names.
 */
static const char *mask_user(struct buffer *out, const char *text)
{
    size_t user = strcspn(text, URL_ENDS ":/?#[");
    bool has_password = text[user] == ':' && !is_port(text + user + 1);
    const char *sign = has_password ? strchr(text + user, '@') : memrchr(text, '@', user);
    if (!has_password && !sign)
        return text;
    if (has_password) {
        /* With no "@" to come, one that is past may have ended a token. */
        const char *shown = sign ? text : memrchr(text, '@', user) ?: text;
        buffer_printf(out, "%s%.*s", shown > text ? MASK : "", (int)(text + user + 1 - shown),
                      shown);
        sign = sign ? memrchr(sign, '@', strcspn(sign, URL_ENDS "?")) : NULL;
    }
    buffer_append_text(out, MASK);
    return sign ?: text + strcspn(text, URL_ENDS);
}

char *text_mask_urls(const char *text)
{
    struct buffer out = {0};
    for (const char *url; (url = strstr(text, "://"));) {
        buffer_append(&out, text, (size_t)(url + 3 - text));
        text = mask_user(&out, url + 3);
        size_t path = strcspn(text, URL_ENDS "?");
        const char *next = memmem(text, path, "://", 3);
        if (next || text[path] != '?' || text_starts_with(text + path + 1, MASK))
            continue;
        buffer_append(&out, text, path + 1);
        buffer_append_text(&out, MASK);
        text += strcspn(text, URL_ENDS);
    }
    if (!out.size)
        return NULL;
    buffer_append_text(&out, text);
    return buffer_take(&out);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct grouped text_grouped(uint64_t number)
{
    char digits[21];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct grouped grouped = {{0}};
    char *out = grouped.text;
    for (int i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return grouped;
}

char *text_shell_command(char *const *words)
{
    struct buffer line = {0};
    for (char *const *word = words; *word; word++) {
        buffer_append_text(&line, word == words ? "" : " ");
        text_append_shell_word(&line, *word);
    }
    return buffer_take(&line);
}
