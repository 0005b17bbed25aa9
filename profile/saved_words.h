/* How saved profiles spell our enumerations. Each list is in order of value, and ends with NULL. */
#pragma once

#include "profile/profile.h"

static const char *const saved_kinds[] = {
    [FUNCTION_LISP] = "lisp",     [FUNCTION_FOREIGN] = "foreign", [FUNCTION_GC] = "gc",
    [FUNCTION_KERNEL] = "kernel", [FUNCTION_UNKNOWN] = "unknown", NULL,
};
static const char *const saved_roles[] = {
    [ROLE_NONE] = "",
    [ROLE_COLLECTOR] = "collector",
    [ROLE_ALLOCATOR] = "allocator",
    [ROLE_LOADER] = "loader",
    [ROLE_WAITING] = "waiting",
    [ROLE_IDLING] = "idling",
    [ROLE_JOINING] = "joining",
    [ROLE_LOCKING] = "locking",
    [ROLE_DEBUGGER] = "debugger",
    [ROLE_MONITOR] = "monitor",
    [ROLE_COMPILER] = "compiler",
    [ROLE_WARM_UP] = "warm-up",
    [ROLE_SIGNALLING] = "signalling",
    [ROLE_PRETTY_PRINTER] = "pretty-printer",
    [ROLE_FORMAT] = "format",
    [ROLE_PRINTER] = "printer",
    [ROLE_HASH_GROWTH] = "hash-growth",
    [ROLE_TABLE_LOCK] = "table-lock",
    [ROLE_TABLE] = "table",
    [ROLE_HASHING] = "hashing",
    [ROLE_BIGNUM_MULTIPLICATION] = "bignum-multiplication",
    [ROLE_BIGNUM] = "bignum",
    [ROLE_SLOW_INSTANCE] = "slow-instance",
    [ROLE_METHOD_LOOKUP] = "method-lookup",
    [ROLE_DISPATCH] = "dispatch",
    [ROLE_TYPE_TEST] = "type-test",
    [ROLE_APPEND] = "append",
    [ROLE_LIST_END] = "list-end",
    [ROLE_LIST_WALK] = "list-walk",
    [ROLE_LIST_SEARCH] = "list-search",
    [ROLE_MAP] = "map",
    [ROLE_SEQUENCE] = "sequence",
    [ROLE_VECTOR_SEARCH] = "vector-search",
    [ROLE_ARRAY_ACCESS] = "array-access",
    [ROLE_ARITHMETIC] = "arithmetic",
    [ROLE_INTERPRETER] = "interpreter",
    [ROLE_INTERPRETER_LOOP] = "interpreter-loop",
    [ROLE_SYSTEM] = "system",
    NULL,
};
static const char *const saved_units[] = {
    [UNIT_EVENTS] = "events", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes", NULL};
static const char *const saved_machines[] = {
    [MACHINE_OTHER] = "other", [MACHINE_X86_64] = "x86_64", [MACHINE_AARCH64] = "aarch64", NULL};
static const char *const saved_counts[] = {[false] = "samples", [true] = "calls", NULL};
