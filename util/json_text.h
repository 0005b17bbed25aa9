/* Strings for writers that stream JSON. */
#pragma once

#include <stdio.h>

/*
 * Writes TEXT in quotes. "<" and control characters are escaped, so the result is safe inside an
 * HTML script element and on a terminal. A byte that is not UTF-8 becomes the text \xNN.
 */
void json_write_text(const char *text, FILE *out);
