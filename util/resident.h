/* Memory as the kernel counts it: what a process has, and what is left for us. */
#pragma once

#include "util/vector.h"

#include <stdint.h>
#include <sys/types.h>

enum memory_use {
    MEMORY_LISP,
    MEMORY_MALLOC, /* and all other anonymous memory */
    MEMORY_STACKS,
    MEMORY_FILES,
    MEMORY_USES,
};

struct resident_memory {
    uint64_t bytes[MEMORY_USES];
};

typedef VECTOR(struct known_memory {
    uint64_t start, end;
    enum memory_use use;
}) known_memory_vector;

/*
 * Divides the text of /proc/PID/smaps. A mapping has the use of the first of KNOWN that it
 * overlaps.
 */
struct resident_memory resident_divide(const char *smaps, const known_memory_vector *known);
/* The same for a live process. All is 0 if that cannot be read. */
struct resident_memory resident_read(pid_t pid, const known_memory_vector *known);

struct free_memory {
    uint64_t bytes;   /* UINT64_MAX if nothing tells */
    char cgroup[256]; /* the one that leaves the least; empty if the machine does */
};

/*
 * What we could take before the machine, our cgroup or one above it runs out. ROOT is put before
 * the paths of /proc and /sys.
 */
struct free_memory resident_room(const char *root);
