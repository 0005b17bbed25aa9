/* Finds the lines of Lisp forms in their source files. */
#pragma once

#include "symbols/code_source.h"

/* Remembers a bounded number of files. */
struct lisp_sources;

struct lisp_sources *lisp_sources_create(void);
void lisp_sources_destroy(struct lisp_sources *sources);

/*
 * Returns the line of PLACE in the file at PATH, or 0 if that cannot be told. Where the subform is
 * in doubt, returns the line of the top-level form. IMPLEMENTATION is the Lisp that read the
 * file, such as "SBCL 2.2.9"; or NULL, which leaves more in doubt.
 */
uint32_t lisp_sources_line(struct lisp_sources *sources, const char *path,
                           struct source_place place, const char *implementation);
