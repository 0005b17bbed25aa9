/* Users' text inside XML and HTML. */
#pragma once

#include "util/buffer.h"

/*
 * Appends TEXT for use between tags, not in an attribute. Control characters become spaces, and
 * the others that XML cannot hold become U+FFFD.
 */
void markup_append_text(struct buffer *out, const char *text);
