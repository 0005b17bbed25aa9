/* A process that is stopped under our ptrace. */
#pragma once

#include "cli/launch/words.h"
#include "util/buffer.h"
#include "util/error.h"

#include <sys/types.h>

/* What a process has just become, by exec. */
struct tracee_program {
    pid_t pid;
    char *path; /* of the ELF file; it may be relative to the process's folder */
    word_vector words, environment; /* each ends with NULL */
    struct buffer word_text, environment_text;
};

#define AUTO_TRACEE_PROGRAM CLEANUP(tracee_program_deinit)

/* Fails on a processor whose registers we do not know. */
MUST_CHECK struct error *tracee_check_processor(void);

MUST_CHECK struct error *tracee_program_read(pid_t pid, struct tracee_program *program);
void tracee_program_deinit(struct tracee_program *program);

/* Returns a path by which we reach what PID calls PATH. The caller frees it. */
char *tracee_path(pid_t pid, const char *path);

/* Whether ENTRY under /proc, such as "ns/mnt", is the same for PID, traced or not, as for us. */
bool tracee_shares(pid_t pid, const char *entry);

/* At a system-call stop: if PID is about to exec, returns the path, which the caller frees. */
char *tracee_exec_target(pid_t pid);

/*
 * At the stop after an exec: has the process, once it is let go, exec PROGRAM again with WORDS,
 * which end with NULL. If that fails, or we die at any point before, it runs PROGRAM as it was.
 */
MUST_CHECK struct error *tracee_exec_again(const struct tracee_program *program,
                                           const word_vector *words);
