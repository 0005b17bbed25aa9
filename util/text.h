/* Users' text: making it valid, safe and short enough. */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>
#include <stdint.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* Decodes the UTF-8 character at TEXT. Returns its length, or 0 if it is not valid. */
size_t text_decode(const char *text, size_t size, uint32_t *character);
/* The number of characters in valid TEXT. */
size_t text_length(const char *text);
bool text_is_valid(const char *text, size_t size);
/* C0 and C1 controls, DEL, line separators, and the marks of byte order and writing direction. */
bool text_is_control(uint32_t character);

/* Appends TEXT as valid UTF-8: a byte that is not, or is NUL, becomes the four characters \xNN. */
void text_append_valid(struct buffer *out, const char *text, size_t size);
/* The same, and each control character becomes a space. For terminals and one-line formats. */
void text_append_printable(struct buffer *out, const char *text);
/* Appends valid TEXT, cut to at most LIMIT characters; the last is then an ellipsis. */
void text_append_shortened(struct buffer *out, const char *text, size_t limit);
/* Appends TEXT as one word of a shell command, quoted if need be. */
void text_append_shell_word(struct buffer *out, const char *text);
/* Joins WORDS, which end with NULL, into a shell command that the caller frees. */
char *text_shell_command(char *const *words);

/*
 * Returns TEXT with *** for the password and the query of each URL in it, and for a user without a
 * password, which is often a token. The caller frees it. Returns NULL if TEXT holds no URL.
 */
char *text_mask_urls(const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash of PATH. */
const char *text_base_name(const char *path);

/* A number with thousands separators: printf("%s", text_grouped(1204).text). */
struct grouped {
    char text[28];
};
struct grouped text_grouped(uint64_t number);
