/* How saved profiles spell our enumerations. Each list is in order of value, and ends with NULL. */
#pragma once

#include "profile/profile.h"

static const char *const saved_kinds[] = {
    [FUNCTION_LISP] = "lisp",     [FUNCTION_FOREIGN] = "foreign", [FUNCTION_GC] = "gc",
    [FUNCTION_KERNEL] = "kernel", [FUNCTION_UNKNOWN] = "unknown", NULL,
};
static const char *const saved_units[] = {
    [UNIT_EVENTS] = "events", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes", NULL};
static const char *const saved_machines[] = {
    [MACHINE_OTHER] = "other", [MACHINE_X86_64] = "x86_64", [MACHINE_AARCH64] = "aarch64", NULL};
static const char *const saved_counts[] = {[false] = "samples", [true] = "calls", NULL};
