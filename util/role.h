/*
 * What a function does for its Lisp. Each Lisp has a table of names in symbols/NAME/roles.c, and a
 * profile stores the role with each function, so that reports need not know the Lisp.
 */
#pragma once

/* Where a name fits several, the first wins. All but ROLE_NONE are part of the Lisp system. */
enum role {
    ROLE_NONE,
    ROLE_COLLECTOR, /* an entry to the collector: all below it is collection time */
    ROLE_ALLOCATOR, /* any other part of a collector that is a library */
    ROLE_COMPILER,
    ROLE_PRINTER,
    ROLE_HASH_GROWTH,
    ROLE_BIGNUM_MULTIPLICATION,
    ROLE_BIGNUM,
    ROLE_METHOD_LOOKUP,
    ROLE_DISPATCH, /* it calls the method, so only its own time is dispatch */
    ROLE_ARRAY_ACCESS,
    ROLE_ARITHMETIC,
    ROLE_INTERPRETER,
    ROLE_INTERPRETER_LOOP, /* only its own time is interpretation */
    ROLE_SYSTEM,           /* any other part of the Lisp, its runtime, ASDF or our agent */
    ROLES,
};

/* Lists of shell patterns, made by PATTERNS. Any of them may be NULL. */
struct role_table {
    const char *const *names[ROLES]; /* of functions, with one colon after a package */
    const char *const *packages;     /* the system's */
    const char *const *files;        /* the system's, as in (LAMBDA () :IN "FILE") */
};

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, 0})
