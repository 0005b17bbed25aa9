/*
 * What a function does for its Lisp. Each Lisp has a table of names in symbols/NAME/roles.c, and a
 * profile stores the role with each function, so that reports need not know the Lisp.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where a name fits several, the first wins. All but ROLE_NONE are part of the Lisp system. */
enum role {
    ROLE_NONE,
    ROLE_COLLECTOR, /* an entry to the collector: all below it is collection time */
    ROLE_ALLOCATOR,
    ROLE_LOADER,  /* it loads or compiles a file */
    ROLE_WAITING, /* for a file, a socket, a clock or a person */
    ROLE_IDLING,  /* it waits for a connection, or for a form at the REPL */
    ROLE_JOINING, /* it waits for a thread to end */
    ROLE_LOCKING, /* it takes a lock or gives it back */
    ROLE_DEBUGGER,
    ROLE_MONITOR, /* the runtime's own debugger, such as ldb */
    ROLE_COMPILER,
    ROLE_WARM_UP, /* CLOS makes a cache or a constructor, once */
    ROLE_SIGNALLING,
    ROLE_PRETTY_PRINTER,
    ROLE_FORMAT,
    ROLE_PRINTER,
    ROLE_HASH_GROWTH,
    ROLE_TABLE_LOCK, /* it uses a synchronized hash table */
    ROLE_TABLE,      /* it looks for a key in a hash table */
    ROLE_HASHING,
    ROLE_BIGNUM_MULTIPLICATION, /* by a small number, where the Lisp's names tell */
    ROLE_BIGNUM,
    ROLE_SLOW_INSTANCE, /* MAKE-INSTANCE, where no constructor was compiled for the call */
    ROLE_METHOD_LOOKUP,
    ROLE_DISPATCH,  /* it calls the method, so only its own time is dispatch */
    ROLE_TYPE_TEST, /* of a type that the compiler did not know */
    ROLE_APPEND,
    ROLE_LIST_END,
    ROLE_LIST_WALK,
    ROLE_LIST_SEARCH, /* some of these take vectors too, and then call another function */
    ROLE_MAP,
    ROLE_SEQUENCE, /* another function that visits each element of a list or vector */
    ROLE_VECTOR_SEARCH,
    ROLE_ARRAY_ACCESS,
    ROLE_ARITHMETIC,
    ROLE_INTERPRETER,
    ROLE_INTERPRETER_LOOP, /* only its own time is interpretation */
    ROLE_SYSTEM,           /* any other part of the Lisp, its runtime, ASDF or our agent */
    ROLES,
};

/* Lists of shell patterns, made by PATTERNS. Any of these may be NULL. */
struct role_table {
    const char *const *names[ROLES]; /* of functions, with one colon after a package */
    const char *const *packages;     /* the system's */
    const char *const *files;        /* the system's, as in (LAMBDA () :IN "FILE") */
    /* Whether, at OFFSET, these SIZE bytes of x86-64 code are putting a float in the heap. */
    bool (*boxes_float)(const uint8_t *code, uint32_t size, uint32_t offset);
};

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, 0})
