/* Lisp's printed syntax for atoms, with the standard printer settings. */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* Only SBCL puts bars around +-2, a potential number, and X², which its reader would normalize. */
enum syntax { SYNTAX_SBCL, SYNTAX_CCL };

/* PACKAGE is NULL for an uninterned symbol. What would not read back goes between bars. */
void syntax_append_symbol(struct buffer *out, enum syntax syntax, const char *package,
                          bool is_external, const char *name);
void syntax_append_string(struct buffer *out, const char *text);
/* WORDS are COUNT two's complement digits, lowest first. They are used up. */
void syntax_append_integer(struct buffer *out, uint64_t *words, size_t count);
/* NUMBER is finite. */
void syntax_append_float(struct buffer *out, double number, bool is_double);
/* Appends #\ and the character, or its name. */
void syntax_append_character(struct buffer *out, uint32_t character);
/* Appends UTF-8. What that cannot hold, and NUL, becomes U+FFFD. */
void syntax_append_code_point(struct buffer *out, uint32_t character);
