/* What /proc tells about a live process. */
#pragma once

#include "util/error.h"
#include "util/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_status {
    pid_t pid;            /* of the process, also when a thread was asked for */
    pid_t inner_pid;      /* what was asked for, as its own PID namespace numbers it */
    uid_t owner;          /* who owns the files that it creates */
    bool is_zombie;       /* it has ended, and has not been waited for */
    uint64_t started;     /* nanoseconds since 1970, to a clock tick */
    uint64_t user_time;   /* nanoseconds outside the kernel, with its threads */
    uint64_t system_time; /* nanoseconds in the kernel, with its threads and ended children */
    char name[16];
};

MUST_CHECK struct error *process_status(pid_t pid, struct process_status *status);

/* Returns the command line as a shell would take it, or NULL. The caller frees it. */
char *process_command_line(pid_t pid);

struct process_region {
    uint64_t start, end, offset;
    bool writable, executable;
    uint32_t major, minor;
    uint64_t inode;
    const char *path; /* empty for anonymous memory; lives during the visit */
};

/* Visits PID's memory regions in order of address. */
MUST_CHECK struct error *
process_each_region(pid_t pid, void (*visit)(void *context, const struct process_region *region),
                    void *context);

typedef VECTOR(pid_t) pid_vector;

/* Replaces the contents of THREADS. */
MUST_CHECK struct error *process_threads(pid_t pid, pid_vector *threads);

/* Appends the children of all its threads. */
void process_children(pid_t pid, pid_vector *children);

/* Copies memory without stopping PID. Returns how many bytes it got; errno tells why no more. */
size_t process_read(pid_t pid, uint64_t address, void *to, size_t size);
