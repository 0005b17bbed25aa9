/*
 * What /proc tells about a live process. Its main thread may end while the others go on, and /proc
 * then tells little under its number, so all of this but the status goes by a thread that runs.
 */
#pragma once

#include "util/buffer.h"
#include "util/error.h"
#include "util/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What it takes to read another user's process. Some of its files in /proc are for its owner. */
#define READING_CAPABILITIES "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"

struct process_status {
    pid_t pid;            /* of the process, also when a thread was asked for */
    pid_t inner_pid;      /* what was asked for, as its own PID namespace numbers it */
    uid_t owner;          /* who owns the files that it creates */
    bool is_zombie;       /* it has ended, and has not been waited for */
    uint64_t started;     /* nanoseconds since 1970, to a clock tick */
    uint64_t user_time;   /* nanoseconds outside the kernel, with its threads and ended children */
    uint64_t system_time; /* the same, in the kernel */
    char name[16];
};

MUST_CHECK struct error *process_status(pid_t pid, struct process_status *status);

/* Whether any of its threads has not ended. */
bool process_is_running(pid_t pid);
/* A thread that we may not look at is taken to run. */
bool process_is_thread_running(pid_t tid);

/* Returns the path of /proc/PID/NAME, which the caller frees. */
char *process_path(pid_t pid, const char *name);

typedef VECTOR(const char *) word_vector;

/* Appends the file /proc/PID/NAME to OUT. */
MUST_CHECK struct error *process_read_entry(pid_t pid, const char *name, struct buffer *out);
/* For "cmdline" and "environ". WORDS point into TEXT, and end with NULL. */
MUST_CHECK struct error *process_words(pid_t pid, const char *name, struct buffer *text,
                                       word_vector *words);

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

enum { SMALLEST_PAGE = 4096 };

/* Copies memory without stopping PID. Returns how many bytes it got; errno tells why no more. */
size_t process_read(pid_t pid, uint64_t address, void *to, size_t size);

/* Takes all the descriptors and locked memory that we may have. Our children inherit that. */
void process_raise_own_limits(void);
