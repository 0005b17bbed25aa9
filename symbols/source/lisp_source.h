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
 * Reads FUNCTION's file now, unless that has been done, so that its text can be found again if the
 * file is edited before its lines are asked for. Call this no more once they have been.
 */
void lisp_sources_keep(struct lisp_sources *sources, const struct code_function *function);

struct source_line {
    uint32_t number; /* 0 if it cannot be told */
    bool is_edited;  /* the reason is that the file is no longer what was compiled */
};

/*
 * Returns the line of PLACE, one of FUNCTION's, in its file as that is now. Where the subform is in
 * doubt, returns the line of the top-level form.
 */
struct source_line lisp_sources_line(struct lisp_sources *sources,
                                     const struct code_function *function,
                                     struct source_place place, struct source_dialect dialect);
