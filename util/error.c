#include "util/error.h"

#include <stdlib.h>
#include <string.h>

struct error *error_create(enum error_kind kind, const char *format, ...)
{
    struct error *error = allocate(1, sizeof *error);
    error->kind = kind;
    error->message = FORMATTED(format);
    return error;
}

struct error *error_system(int number, const char *format, ...)
{
    AUTO_FREE char *what = FORMATTED(format);
    struct error *error = error_create(ERROR_SYSTEM, "%s: %s", what, strerror(number));
    error->number = number;
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *context = FORMATTED(format);
    AUTO_FREE char *cause = error->message;
    error->message = format_string("%s: %s", context, cause);
    return error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *remedy = FORMATTED(format);
    AUTO_FREE char *cause = error->message;
    error->message = format_string("%s; %s", cause, remedy);
    return error;
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void error_destroy_indirect(struct error **error)
{
    error_destroy(*error);
}
