#include "record/roles.h"

#include "profile/lisp_name.h"
#include "record/fronts.h"
#include "record/name_patterns.h"
#include "symbols/lisps.h"
#include "util/text.h"

/* The standard's names, the tools that build and start a program, and our own code. */
static const struct role_table common_roles = {
    .names[ROLE_LOADER] = PATTERNS("COMMON-LISP:LOAD", "COMMON-LISP:COMPILE-FILE",
                                   "COMMON-LISP:REQUIRE", "ASDF/OPERATE:*"),
    .names[ROLE_WAITING] = PATTERNS("COMMON-LISP:SLEEP"),
    .names[ROLE_DEBUGGER] = PATTERNS("COMMON-LISP:INVOKE-DEBUGGER"),
    .names[ROLE_COMPILER] = PATTERNS("COMMON-LISP:COMPILE"),
    .names[ROLE_SIGNALLING] =
        PATTERNS("COMMON-LISP:ERROR", "COMMON-LISP:CERROR", "COMMON-LISP:WARN",
                 "COMMON-LISP:SIGNAL", "COMMON-LISP:MAKE-CONDITION"),
    .names[ROLE_FORMAT] = PATTERNS("COMMON-LISP:FORMAT", "(* :IN COMMON-LISP:FORMAT)"),
    .names[ROLE_PRINTER] =
        PATTERNS("COMMON-LISP:WRITE", "COMMON-LISP:PRIN[1CT]", "COMMON-LISP:PPRINT",
                 "COMMON-LISP:PRIN[1C]-TO-STRING", "COMMON-LISP:WRITE-TO-STRING"),
    .names[ROLE_HASHING] = PATTERNS("COMMON-LISP:SXHASH"),
    .names[ROLE_TYPE_TEST] = PATTERNS("COMMON-LISP:TYPEP", "COMMON-LISP:SUBTYPEP"),
    .names[ROLE_APPEND] = PATTERNS("COMMON-LISP:APPEND"),
    .names[ROLE_LIST_END] = PATTERNS("COMMON-LISP:NCONC", "COMMON-LISP:LAST"),
    .names[ROLE_LIST_WALK] =
        PATTERNS("COMMON-LISP:NTH", "COMMON-LISP:NTHCDR", "(* :IN COMMON-LISP:NTHCDR)",
                 "COMMON-LISP:ELT", "COMMON-LISP:LENGTH", "COMMON-LISP:LIST-LENGTH"),
    .names[ROLE_LIST_SEARCH] = PATTERNS(
        "COMMON-LISP:MEMBER", "COMMON-LISP:ASSOC", "COMMON-LISP:RASSOC", "COMMON-LISP:ADJOIN",
        "COMMON-LISP:GETF", "COMMON-LISP:FIND", "COMMON-LISP:POSITION", "COMMON-LISP:UNION",
        "COMMON-LISP:NUNION", "COMMON-LISP:*INTERSECTION", "COMMON-LISP:*SET-DIFFERENCE",
        "COMMON-LISP:*SET-EXCLUSIVE-OR", "COMMON-LISP:SUBSETP"),
    .names[ROLE_MAP] = PATTERNS("COMMON-LISP:MAP", "COMMON-LISP:MAP-INTO", "COMMON-LISP:EVERY",
                                "COMMON-LISP:SOME", "COMMON-LISP:NOTANY", "COMMON-LISP:NOTEVERY"),
    .names[ROLE_SEQUENCE] =
        PATTERNS("COMMON-LISP:REDUCE", "COMMON-LISP:COUNT*", "COMMON-LISP:MISMATCH",
                 "COMMON-LISP:SEARCH", "COMMON-LISP:REPLACE"),
    .names[ROLE_ARRAY_ACCESS] = PATTERNS("COMMON-LISP:AREF", "COMMON-LISP:ROW-MAJOR-AREF",
                                         "(COMMON-LISP:SETF COMMON-LISP:AREF)"),
    .names[ROLE_ARITHMETIC] =
        PATTERNS("COMMON-LISP:[-+*/<>=]", "COMMON-LISP:TRUNCATE", "COMMON-LISP:FLOOR",
                 "COMMON-LISP:ASH", "COMMON-LISP:MOD", "COMMON-LISP:MAX", "COMMON-LISP:MIN"),
    .packages = PATTERNS("COMMON-LISP", "ASDF", "ASDF/*", "UIOP", "UIOP/*", "LISP-PERF*", "SWANK",
                         "SWANK[-/]*", "SLYNK", "SLYNK-*", "QUICKLISP-CLIENT", "QL-*", "ROSWELL",
                         "ROSWELL.*", "CL-LAUNCH", "OCICL-RUNTIME"),
};

/* A profile may hold processes of several Lisps, or not say which it is of, so all tables apply. */
static const struct role_table *table_at(size_t index)
{
    return !index ? &common_roles : lisps[index - 1] ? lisps[index - 1]->roles : NULL;
}

/* But C, EXT and ARCH are free for the user on SBCL. ONLY, unless it is NULL, is the Lisp that ran.
 */
static bool is_system_package(const void *only, const char *package)
{
    for (size_t i = 0; table_at(i); i++)
        if ((!i || !only || lisps[i - 1] == only) &&
            name_patterns_match(table_at(i)->packages, package))
            return true;
    return false;
}

static bool is_system(const struct lisp *only, const char *name, const struct lisp_home *home)
{
    if (home->package.size)
        return is_system_package(only, home->package.bytes);
    for (size_t i = 0; home->file.size && table_at(i); i++)
        if (name_patterns_match(table_at(i)->files, home->file.bytes))
            return true;
    /* With no home at all it is a routine of the system, or an anonymous function. */
    return !home->file.size && !strstr(name, "LAMBDA") && !text_starts_with(name, "#:");
}

static enum role role_of(const struct lisp *only, const struct function *function,
                         const struct lisp_home *home)
{
    if (function->kind == FUNCTION_GC)
        return ROLE_COLLECTOR;
    if (function->kind == FUNCTION_KERNEL)
        return ROLE_NONE;
    AUTO_FREE char *name = name_with_single_colons(function->name);
    for (enum role role = ROLE_NONE + 1; role < ROLES; role++)
        for (size_t i = 0; table_at(i); i++)
            if (name_patterns_match(table_at(i)->names[role], name))
                return role;
    if (function->role)
        return function->role;
    return function->kind == FUNCTION_LISP && is_system(only, function->name, home) ? ROLE_SYSTEM
                                                                                    : ROLE_NONE;
}

static void mark_boxing(struct profile *profile, const struct lisp *lisp)
{
    if (!lisp || !lisp->roles->boxes_float || profile->machine != MACHINE_X86_64)
        return;
    vector_each (frame, &profile->frames) {
        if (frame->code == NO_INDEX || *profile->functions.items[frame->function].module)
            continue;
        const struct code *code = &profile->codes.items[frame->code];
        frame->boxes_float =
            code->bytes && lisp->roles->boxes_float(code->bytes, code->size, frame->offset);
    }
}

void roles_assign(struct profile *profile)
{
    const struct lisp *lisp = lisp_of_implementation(&known_lisps, profile->implementation);
    const char *runtime = NULL; /* the module that collects garbage, or that enters Lisp */
    vector_each (function, &profile->functions) {
        const struct lisp *only = *function->file ? lisp : NULL;
        AUTO_LISP_HOME struct lisp_home home = {0};
        if (!*function->module &&
            (function->kind == FUNCTION_LISP || function->kind == FUNCTION_GC))
            home = lisp_name_home(function->name, is_system_package, only);
        function->package = profile_string(profile, home.package.bytes);
        function->role = role_of(only, function, &home);
        if (function->role == ROLE_COLLECTOR)
            function->kind = FUNCTION_GC;
        if (!runtime && *function->module &&
            (function->role == ROLE_COLLECTOR || function->role == ROLE_SYSTEM))
            runtime = function->module;
    }
    vector_each (function, &profile->functions) {
        if (!function->role && function->module == runtime)
            function->role = ROLE_SYSTEM;
        front_assign(profile, function);
    }
    mark_boxing(profile, lisp);
}
