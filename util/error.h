/*
 * Errors are objects. A function that can fail returns NULL or an error that its caller owns.
 * A message says what went wrong, where, and what to do; it has no final newline.
 */
#pragma once

#include "util/memory.h"

enum error_kind {
    ERROR_SYSTEM,      /* the operating system refused; see `number` */
    ERROR_MALFORMED,   /* the input is damaged, or is something else */
    ERROR_UNSUPPORTED, /* the input is sound, and we cannot handle it */
    ERROR_LIMIT,       /* the input passes a stated limit */
    ERROR_USAGE,       /* the request makes no sense */
};

struct error {
    enum error_kind kind;
    int number; /* errno, or 0 */
    char *message;
};

#define MUST_CHECK __attribute__((warn_unused_result))
#define AUTO_ERROR CLEANUP(error_destroy_indirect)

/* Returns from the enclosing function if CALL fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error = (call);                                                          \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)

__attribute__((format(printf, 2, 3), returns_nonnull)) struct error *
error_create(enum error_kind kind, const char *format, ...);

/* An ERROR_SYSTEM whose message ends in ": " and the text for the errno value NUMBER. */
__attribute__((format(printf, 2, 3), returns_nonnull)) struct error *
error_system(int number, const char *format, ...);

/* Puts "CONTEXT: " before ERROR's message, and returns ERROR. NULL stays NULL. */
__attribute__((format(printf, 2, 3))) struct error *error_context(struct error *error,
                                                                  const char *format, ...);

/* Puts "; REMEDY" after ERROR's message, and returns ERROR. NULL stays NULL. */
__attribute__((format(printf, 2, 3))) struct error *error_remedy(struct error *error,
                                                                 const char *format, ...);

void error_destroy(struct error *error);
void error_destroy_indirect(struct error **error);
