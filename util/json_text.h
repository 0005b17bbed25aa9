/* Strings for writers that stream JSON, and errors for its readers. */
#pragma once

#include "util/error.h"

#include <jansson.h>
#include <stdio.h>

/*
 * Writes TEXT in quotes. "<" and control characters are escaped, so the result is safe inside an
 * HTML script element and on a terminal. A byte that is not UTF-8 becomes the text \xNN.
 */
void json_write_text(const char *text, FILE *out);

/* Why jansson could not parse a file. */
struct error *json_syntax_error(const json_error_t *fault);
