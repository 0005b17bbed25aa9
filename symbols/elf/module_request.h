/* What a caller of module.h asks for. */
#pragma once

#include "util/machine.h"

#include <sys/types.h>

/* What is known about a mapped file. */
struct module_request {
    const char *path; /* as the process saw it; "[vdso]" too */
    struct build_id build_id;
    uint32_t major, minor;
    uint64_t inode; /* 0 if unknown */
    pid_t live_pid; /* a process that may still map it, under its own root; 0 for a recording */
    uint64_t start, size, offset; /* of the mapping in that process */
    /*
     * A time by which it had been mapped, in nanoseconds since 1970; or 0. Without a build ID, a
     * file that was written after this time is not the one.
     */
    uint64_t mapped_by;
};

struct module_options {
    const char *symfs;     /* a folder that stands for the root; or NULL */
    bool is_other_machine; /* recorded under another kernel, so our vdso is not its vdso */
};
