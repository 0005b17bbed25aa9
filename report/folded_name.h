/* Names in folded stacks. A character that would be taken for syntax is written in its wide form.
 */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>

/* Each appends to OUT. What is written is never empty. */
void folded_name_write(struct buffer *out, const char *name);
void folded_name_read(struct buffer *out, const char *text, size_t size);

/* Whether a line that starts with TEXT is a comment. Lisp's #:G1 and #<FUNCTION F> are names. */
bool folded_name_is_comment(const char *text);
