/* Lisp's printed syntax for atoms, as SBCL writes it with the standard printer settings. */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* Appends the name of a symbol or package, between bars if it would not read back without. */
void syntax_append_token(struct buffer *out, const char *name);
void syntax_append_string(struct buffer *out, const char *text);
/* WORDS are COUNT two's complement digits, lowest first. They are used up. */
void syntax_append_integer(struct buffer *out, uint64_t *words, size_t count);
/* NUMBER is finite. */
void syntax_append_float(struct buffer *out, double number, bool is_double);
/* The name that follows #\ for a character that is not written as itself; or NULL. */
const char *syntax_character_name(uint32_t character);
