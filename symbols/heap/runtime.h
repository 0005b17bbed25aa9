/* The C half of a running SBCL: where its variables are, and the way into its memory. */
#pragma once

#include "symbols/heap/memory.h"
#include "symbols/sbcl/versions.h"
#include "util/error.h"

#include <sys/types.h>

struct sbcl_runtime {
    struct memory_reader reader;
    struct runtime_variable {
        uint64_t address, size; /* a size of 0 means that the runtime lacks it */
    } variables[VARIABLE_COUNT];
    /* Tells whether the reader still reaches the same run of the same program. May be NULL. */
    bool (*is_alive)(void *context);
    /* Frees the reader's context. May be NULL. */
    void (*destroy)(void *context);
};

/*
 * Fills RUNTIME from the dynamic symbols of PID's executable. Sets *IS_SBCL to false, with no
 * error, if PID runs something else or has ended. A refusal names the setting and the remedy.
 */
MUST_CHECK struct error *sbcl_runtime_open(pid_t pid, struct sbcl_runtime *runtime, bool *is_sbcl);

/* Reads a variable as it is now, past any cache. */
bool sbcl_runtime_read(const struct sbcl_runtime *runtime, enum sbcl_variable variable,
                       uint64_t *value);
