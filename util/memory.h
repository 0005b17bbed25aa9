/* Allocation that never returns NULL, and the cleanup attribute that frees at the end of a scope.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Calls FUNCTION with the variable's address when it goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_indirect)

/* Moves a pointer out of a CLEANUP variable. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken = (pointer);                                                     \
        (pointer) = NULL;                                                                          \
        taken;                                                                                     \
    })

/* HANDLER runs when memory is exhausted, and must not return. The default is abort(). */
void memory_on_exhaustion(void (*handler)(void));
_Noreturn void memory_exhausted(void);

/* Returns COUNT zeroed items. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
/* Like realloc: the new part is not zeroed. */
__attribute__((returns_nonnull)) void *reallocate(void *block, size_t count, size_t size);
/* The copy is followed by a NUL byte. */
__attribute__((returns_nonnull)) void *copy_bytes(const void *bytes, size_t size);
/* Returns NULL for NULL. */
char *copy_string(const char *string);
__attribute__((format(printf, 1, 2), returns_nonnull)) char *format_string(const char *format, ...);
__attribute__((format(printf, 1, 0), returns_nonnull)) char *format_list(const char *format,
                                                                         va_list arguments);

/* In a function with variable arguments after FORMAT: a new string made from them. */
#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        va_list formatted_arguments;                                                               \
        va_start(formatted_arguments, format);                                                     \
        char *formatted = format_list(format, formatted_arguments);                                \
        va_end(formatted_arguments);                                                               \
        formatted;                                                                                 \
    })

void free_indirect(void *address_of_pointer);
