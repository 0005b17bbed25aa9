/* The C half of a running Lisp: where its variables are, and the way into its memory. */
#pragma once

#include "symbols/heap/memory.h"
#include "util/error.h"

#include <sys/types.h>

#define START_AGENT_REMEDY "load the system lisp-perf and call (lisp-perf:start-agent) in the Lisp"

enum { MAX_RUNTIME_VARIABLES = 32, MAX_VERSION_BYTES = 64 };

/* What to look for among the dynamic symbols of a runtime. Each may have a second name. */
struct runtime_symbols {
    const char *mark[2]; /* any version of this Lisp has it, and no other program */
    const char *const (*variables)[2];
    size_t variable_count;
    const char *library; /* a pattern for the runtime's name, if it may be a shared library */
    const char *version_format; /* what it prints its version with, which lies beside that */
};

struct lisp_runtime {
    pid_t pid; /* 0 if the memory is no process's */
    struct memory_reader reader;
    struct runtime_variable {
        uint64_t address, size; /* a size of 0 means that the runtime lacks it */
    } variables[MAX_RUNTIME_VARIABLES];
    char version[MAX_VERSION_BYTES]; /* such as "2.2.9.debian"; empty if it is not known */
    /* Tells whether the reader still reaches the same run of the same program. May be NULL. */
    bool (*is_alive)(void *context);
    /* Frees the reader's context. May be NULL. */
    void (*destroy)(void *context);
};

/*
 * Fills RUNTIME from PID's executable, or a library that it has loaded. Sets *IS_FOUND to false,
 * with no error, if PID runs something else or has ended. A refusal names the setting and the
 * remedy.
 */
MUST_CHECK struct error *runtime_open(pid_t pid, const struct runtime_symbols *symbols,
                                      struct lisp_runtime *runtime, bool *is_found);

bool runtime_is_alive(const struct lisp_runtime *runtime);

/* These read memory as it is now, past any cache. */
bool runtime_copy(const struct lisp_runtime *runtime, uint64_t address, void *to, size_t size);
bool runtime_read(const struct lisp_runtime *runtime, unsigned variable, uint64_t *value);
