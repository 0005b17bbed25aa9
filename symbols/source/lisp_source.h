/* Finds the lines of Lisp forms in their source files. */
#pragma once

#include "symbols/code_source.h"
#include "symbols/source/dialect.h"

/*
 * COMPILE-FILE keeps file positions only at a debug quality above 1. Otherwise a place's `toplevel`
 * is this flag plus the number of forms that were read from the file before.
 */
#define TOPLEVEL_BY_NUMBER (UINT32_C(1) << 31)

/* Remembers a bounded number of files. */
struct lisp_sources;

struct lisp_sources *lisp_sources_create(void);
void lisp_sources_destroy(struct lisp_sources *sources);

/*
 * Returns the line of PLACE in the file at PATH, or 0 if that cannot be told. Where the subform is
 * in doubt, returns the line of the top-level form.
 */
uint32_t lisp_sources_line(struct lisp_sources *sources, const char *path,
                           struct source_place place, struct source_dialect dialect);
