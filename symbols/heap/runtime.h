/* The C half of a running Lisp: where its variables are, and the way into its memory. */
#pragma once

#include "symbols/heap/memory.h"
#include "util/error.h"

#include <sys/types.h>

#define START_AGENT_REMEDY "call (lisp-perf:start-agent) in the Lisp"

enum { MAX_RUNTIME_VARIABLES = 16 };

/* What to look for among the dynamic symbols of an executable. Each may have a second name. */
struct runtime_symbols {
    const char *mark[2]; /* any version of this Lisp has it, and no other program */
    const char *const (*variables)[2];
    size_t variable_count;
};

struct lisp_runtime {
    pid_t pid; /* 0 if the memory is no process's */
    struct memory_reader reader;
    struct runtime_variable {
        uint64_t address, size; /* a size of 0 means that the runtime lacks it */
    } variables[MAX_RUNTIME_VARIABLES];
    /* Tells whether the reader still reaches the same run of the same program. May be NULL. */
    bool (*is_alive)(void *context);
    /* Frees the reader's context. May be NULL. */
    void (*destroy)(void *context);
};

/*
 * Fills RUNTIME from PID's executable. Sets *IS_FOUND to false, with no error, if PID runs
 * something else or has ended. A refusal names the setting and the remedy.
 */
MUST_CHECK struct error *runtime_open(pid_t pid, const struct runtime_symbols *symbols,
                                      struct lisp_runtime *runtime, bool *is_found);

bool runtime_is_alive(const struct lisp_runtime *runtime);

/* These read memory as it is now, past any cache. */
bool runtime_copy(const struct lisp_runtime *runtime, uint64_t address, void *to, size_t size);
bool runtime_read(const struct lisp_runtime *runtime, unsigned variable, uint64_t *value);
