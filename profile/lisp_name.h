/* Reading the printed names of Lisp functions: APP::MAIN, (COMMON-LISP:FLET APP::F :IN APP::G). */
#pragma once

#include "profile/lisp_lexer.h"

/* Whether NAME looks printed by a Lisp, for inputs that do not say. */
bool lisp_name_is_plausible(const char *name);

/* The package that a function belongs to, and the file that its name gives. Each may be empty. */
struct lisp_home {
    struct buffer package, file;
};

#define AUTO_LISP_HOME CLEANUP(lisp_home_deinit)

/*
 * A local function belongs where its outer function does. A method on a system's generic function
 * belongs to the first of its specializers that is not the system's.
 */
struct lisp_home lisp_name_home(const char *name,
                                bool (*is_system_package)(const void *context, const char *package),
                                const void *context);
void lisp_home_deinit(struct lisp_home *home);

/* Whether a programmer would type the name of PACKAGE as TYPED. */
bool lisp_name_is_package(const char *package, const char *typed, enum reading reading);

/*
 * Whether TYPED reads as NAME. One colon is as good as two, a symbol may lack its package, and CL
 * and CL-USER are nicknames.
 */
bool lisp_name_matches(const char *name, const char *typed, enum reading reading);

/* Whether NAME is a local function, a method or the like of the symbol TYPED. */
bool lisp_name_defines(const char *name, const char *typed, enum reading reading);
