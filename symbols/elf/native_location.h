/* What module.h answers about an address. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct native_symbol {
    const char *name; /* demangled; lives as long as the module */
    uint64_t start, size;
};

/* Strings live as long as the module. */
struct native_frame {
    const char *name;    /* demangled */
    const char *file;    /* where the function is defined; NULL if not known */
    uint32_t first_line; /* of its definition, or 0 */
    uint32_t line;       /* of the address or of the inlined call, in `file`; or 0 */
};

enum { MAX_INLINE_DEPTH = 64 };

struct native_location {
    uint64_t start, size; /* of the symbol that holds the address */
    size_t count;         /* at least 1 */
    struct native_frame
        frames[MAX_INLINE_DEPTH]; /* innermost first; all but the last are inlined */
};
