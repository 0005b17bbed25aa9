#include "util/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void (*exhaustion_handler)(void) = abort;

void memory_on_exhaustion(void (*handler)(void))
{
    exhaustion_handler = handler;
}

void memory_exhausted(void)
{
    exhaustion_handler();
    abort();
}

static void *checked(void *block)
{
    if (!block)
        memory_exhausted();
    return block;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *reallocate(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, MAX(count, 1), MAX(size, 1)));
}

void *copy_bytes(const void *bytes, size_t size)
{
    char *copy = reallocate(NULL, size + 1, 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *copy_string(const char *string)
{
    return string ? copy_bytes(string, strlen(string)) : NULL;
}

char *format_list(const char *format, va_list arguments)
{
    char *string;
    return checked(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

char *format_string(const char *format, ...)
{
    return FORMATTED(format);
}

void free_indirect(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}
