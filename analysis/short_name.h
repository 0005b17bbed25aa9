/* Names as people read them. analysis/lookup.h takes them back. */
#pragma once

#include "util/buffer.h"

/*
 * Appends the Lisp name NAME without COMMON-LISP:, repeated packages and the folders of files. A
 * method is APP::AREA (SQUARE). PLACE, unless it is NULL, stands for the file that NAME is :IN.
 */
void short_name_append(struct buffer *out, const char *name, const char *place);

/* What follows the last folder of a physical or logical PATH. */
const char *short_file_name(const char *path);
