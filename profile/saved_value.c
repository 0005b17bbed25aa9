#include "profile/saved_value.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

void saved_fail(struct saved_place *place, const char *name, const char *format, ...)
{
    if (place->error)
        return;
    char fault[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    place->error = place->table ? error_create(ERROR_MALFORMED, "\"%s\" in row %zu of \"%s\" %s",
                                               name, place->row, place->table, fault)
                                : error_create(ERROR_MALFORMED, "\"%s\" %s", name, fault);
}

struct saved_value saved_required(struct saved_place *place, struct saved_value value)
{
    if (!value.json)
        saved_fail(place, value.name, "is missing");
    return value;
}

int64_t saved_integer(struct saved_place *place, struct saved_value value, int64_t lowest,
                      int64_t highest)
{
    int64_t number = json_integer_value(value.json);
    if (value.json && !json_is_integer(value.json))
        saved_fail(place, value.name, "is not a whole number");
    else if (highest < lowest)
        saved_fail(place, value.name, "refers to an empty table");
    else if (number < lowest || number > highest)
        saved_fail(place, value.name, "is %" PRId64 ", outside %" PRId64 " to %" PRId64, number,
                   lowest, highest);
    return place->error ? 0 : number;
}

const char *saved_text(struct saved_place *place, struct saved_value value)
{
    if (json_is_string(value.json))
        return json_string_value(value.json);
    if (value.json)
        saved_fail(place, value.name, "is not a string");
    return "";
}

unsigned saved_word(struct saved_place *place, struct saved_value value, const char *const *words)
{
    if (!value.json)
        return 0;
    const char *text = saved_text(place, value);
    AUTO_BUFFER struct buffer choices = {0};
    for (unsigned i = 0; words[i]; i++)
        if (strcmp(text, words[i]) == 0)
            return i;
    for (unsigned i = 0; words[i]; i++)
        buffer_printf(&choices, "%s%s", i ? ", " : "", words[i]);
    saved_fail(place, value.name, "is not one of %s", buffer_text(&choices));
    return 0;
}

uint64_t saved_address(struct saved_place *place, struct saved_value value)
{
    const char *text = saved_text(place, value);
    size_t digits = strspn(text, HEX_DIGITS);
    if (!text[digits] && digits <= 16)
        return strtoull(text, NULL, 16);
    saved_fail(place, value.name, "is not up to 16 hexadecimal digits");
    return 0;
}

static unsigned hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

void saved_bytes(struct saved_place *place, struct saved_value value, struct buffer *out)
{
    const char *text = saved_text(place, value);
    size_t digits = strspn(text, HEX_DIGITS);
    if (text[digits] || digits % 2 || digits / 2 > UINT32_MAX) {
        saved_fail(place, value.name, "is not pairs of hexadecimal digits");
        return;
    }
    char *bytes = buffer_reserve(out, digits / 2);
    for (size_t i = 0; i < digits / 2; i++)
        bytes[i] = (char)(hex_value(text[2 * i]) << 4 | hex_value(text[2 * i + 1]));
    buffer_resize(out, out->size + digits / 2);
}

size_t saved_length(struct saved_place *place, struct saved_value value)
{
    if (value.json && !json_is_array(value.json))
        saved_fail(place, value.name, "is not an array");
    return json_array_size(value.json);
}
