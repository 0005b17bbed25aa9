/* The viewer's own files, which are built into the program. */
#pragma once

#include "util/buffer.h"

/* Appends page.html. Each of its comments marks a place for the page's writer to fill. */
void bundle_append_template(struct buffer *out);

void bundle_append_style(struct buffer *out);

/*
 * Appends all modules as one script with a line for each, without imports, exports, comments and
 * most spaces. So a module must keep to what this can join, which is how the formatter lays them
 * out: imports that do not rename, exported declarations, top-level names that no other module has,
 * semicolons, no string that spans lines, and no comment after code other than a type annotation.
 */
void bundle_append_script(struct buffer *out);
