/* Reading the printed names of Lisp functions: APP::MAIN, (COMMON-LISP:FLET APP::F :IN APP::G). */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>

/* Whether NAME looks printed by a Lisp, for inputs that do not say. */
bool lisp_name_is_plausible(const char *name);

/*
 * Appends the name of the package that the function belongs to, or nothing. A local function
 * belongs where its outer function does. A method on a system's generic function belongs to the
 * first of its specializers that is not the system's.
 */
void lisp_name_append_package(struct buffer *out, const char *name);

/* Whether the function belongs to the package that a programmer would type as TYPED. */
bool lisp_name_is_in_package(const char *name, const char *typed);

/* Whether the function is part of the Lisp implementation, of ASDF, or of our agent. */
bool lisp_name_is_system(const char *name);

/*
 * Whether TYPED reads as NAME: letters outside bars are upcased, one colon is as good as two, a
 * symbol may lack its package, and CL and CL-USER are nicknames.
 */
bool lisp_name_matches(const char *name, const char *typed);

/* Whether NAME is a local function, a method or the like of the symbol TYPED. */
bool lisp_name_defines(const char *name, const char *typed);
