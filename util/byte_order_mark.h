/* The mark that some editors put at the start of a UTF-8 file. */
#pragma once

#include <string.h>

/* The size of the mark that TEXT starts with, or 0. */
static inline size_t byte_order_mark_size(const char *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}
