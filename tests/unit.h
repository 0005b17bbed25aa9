/* CUnit tests that register themselves. Each source file is a suite. */
#pragma once

#include "util/error.h"

#include <CUnit/CUnit.h>
#include <stdbool.h>
#include <stdint.h>

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        unit_register(__FILE__, #name, name);                                                      \
    }                                                                                              \
    static void name(void)

/* A failed check ends its test. */
#define CHECK(condition)                                                                           \
    ((condition) ? unit_pass() : unit_fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQUAL(actual, expected)                                                              \
    unit_check_equal(__FILE__, __LINE__, #actual, (uint64_t)(actual), (uint64_t)(expected))
#define CHECK_TEXT(actual, expected) unit_check_text(__FILE__, __LINE__, actual, expected)
#define CHECK_OK(call) unit_check_error(__FILE__, __LINE__, call, NULL)
/* CALL must fail, with PART somewhere in its message. */
#define CHECK_FAILS(call, part) unit_check_error(__FILE__, __LINE__, call, part)

/* Ends the test, which then counts as skipped. */
#define SKIP(reason)                                                                               \
    do {                                                                                           \
        unit_skip(reason);                                                                         \
        return;                                                                                    \
    } while (0)

/* The next number of a seeded sequence. */
uint64_t unit_random(uint64_t *state);
/* A descriptor, at position 0, of a nameless file that holds these bytes. */
int unit_file(const void *bytes, size_t size);
/* The path of a file in the source tree. It lives until the next call. */
const char *unit_source_path(const char *relative);

void unit_register(const char *file, const char *name, void (*test)(void));
void unit_pass(void);
__attribute__((format(printf, 3, 4))) _Noreturn void unit_fail(const char *file, int line,
                                                               const char *format, ...);
void unit_skip(const char *reason);
void unit_check_equal(const char *file, int line, const char *what, uint64_t actual,
                      uint64_t expected);
void unit_check_text(const char *file, int line, const char *actual, const char *expected);
void unit_check_error(const char *file, int line, struct error *error, const char *part);
