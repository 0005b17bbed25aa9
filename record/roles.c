#include "record/roles.h"

#include "profile/lisp_name.h"
#include "symbols/lisps.h"
#include "util/text.h"

#include <fnmatch.h>

/* The standard's names, the build system that comes with every Lisp, and our own code. */
static const struct role_table common_roles = {
    .names[ROLE_COMPILER] = PATTERNS("COMMON-LISP:COMPILE", "COMMON-LISP:COMPILE-FILE"),
    .names[ROLE_PRINTER] =
        PATTERNS("COMMON-LISP:FORMAT", "COMMON-LISP:WRITE", "COMMON-LISP:PRIN[1CT]",
                 "COMMON-LISP:PPRINT", "COMMON-LISP:PRIN[1C]-TO-STRING",
                 "COMMON-LISP:WRITE-TO-STRING", "(* :IN COMMON-LISP:FORMAT)"),
    .names[ROLE_ARRAY_ACCESS] = PATTERNS("COMMON-LISP:AREF", "COMMON-LISP:ROW-MAJOR-AREF",
                                         "(COMMON-LISP:SETF COMMON-LISP:AREF)"),
    .names[ROLE_ARITHMETIC] = PATTERNS("COMMON-LISP:[-+*/<>=]", "COMMON-LISP:TRUNCATE",
                                       "COMMON-LISP:FLOOR", "COMMON-LISP:ASH", "COMMON-LISP:MOD"),
    .packages = PATTERNS("COMMON-LISP", "ASDF", "ASDF/*", "UIOP", "UIOP/*", "LISP-PERF*"),
};

/* A profile may hold processes of several Lisps, or not say which it is of, so all tables apply. */
static const struct role_table *table_at(size_t index)
{
    return !index ? &common_roles : lisps[index - 1] ? lisps[index - 1]->roles : NULL;
}

static bool matches_any(const char *const *patterns, const char *name)
{
    /* The first character settles most cases, far faster than fnmatch does. */
    for (; patterns && *patterns; patterns++)
        if ((**patterns == *name || strchr("*?[\\", **patterns)) &&
            fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static bool is_system_package(const char *package)
{
    for (size_t i = 0; table_at(i); i++)
        if (matches_any(table_at(i)->packages, package))
            return true;
    return false;
}

static bool is_system(const char *name, const struct lisp_home *home)
{
    if (home->package.size)
        return is_system_package(home->package.bytes);
    for (size_t i = 0; home->file.size && table_at(i); i++)
        if (matches_any(table_at(i)->files, home->file.bytes))
            return true;
    /* With no home at all it is a routine of the system, or an anonymous function. */
    return !home->file.size && !strstr(name, "LAMBDA") && !text_starts_with(name, "#:");
}

/* Whether a symbol is exported differs between versions. */
static char *with_single_colons(const char *name)
{
    char *copy = copy_string(name), *to = copy;
    for (; *name; name++)
        if (name[0] != ':' || name[1] != ':')
            *to++ = *name;
    *to = '\0';
    return copy;
}

static enum role role_of(const struct function *function, const struct lisp_home *home)
{
    if (function->kind == FUNCTION_GC)
        return ROLE_COLLECTOR;
    if (function->kind == FUNCTION_KERNEL)
        return ROLE_NONE;
    AUTO_FREE char *name = with_single_colons(function->name);
    for (enum role role = ROLE_NONE + 1; role < ROLES; role++)
        for (size_t i = 0; table_at(i); i++)
            if (matches_any(table_at(i)->names[role], name))
                return role;
    return function->kind == FUNCTION_LISP && is_system(function->name, home) ? ROLE_SYSTEM
                                                                              : ROLE_NONE;
}

void roles_assign(struct profile *profile)
{
    const char *runtime = NULL; /* the module that collects garbage, or that enters Lisp */
    vector_each (function, &profile->functions) {
        AUTO_LISP_HOME struct lisp_home home = {0};
        if (!*function->module &&
            (function->kind == FUNCTION_LISP || function->kind == FUNCTION_GC))
            home = lisp_name_home(function->name, is_system_package);
        function->package = profile_string(profile, home.package.bytes);
        function->role = function->role ?: role_of(function, &home);
        if (function->role == ROLE_COLLECTOR)
            function->kind = FUNCTION_GC;
        if (!runtime && *function->module &&
            (function->role == ROLE_COLLECTOR || function->role == ROLE_SYSTEM))
            runtime = function->module;
    }
    vector_each (function, &profile->functions)
        if (!function->role && function->module == runtime)
            function->role = ROLE_SYSTEM;
}
