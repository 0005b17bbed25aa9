/* Starting and ending the Lisp's process, and the pipes to it. */
#pragma once

#include "cli/arguments.h"

#include <sys/types.h>

struct lisp_process {
    pid_t pid;                                /* of our child; 0 once it has been reaped */
    int requests, cancels, replies, printout; /* our ends, -1 once closed; only `requests` blocks */
    pid_t keeper; /* a child that ends the Lisp and removes its files, also if we are killed */
    int lifeline; /* the keeper acts when this is closed */
    int status;   /* as from waitpid */
    struct launch *launch;
};

MUST_CHECK struct error *lisp_process_start(struct lisp_process *process,
                                            const struct arguments *arguments);
/* The Lisp itself, which may be behind a wrapper. */
pid_t lisp_process_lisp(const struct lisp_process *process);
bool lisp_process_has_ended(const struct lisp_process *process);
/* Ends the process if need be, cleans up after it, and sets `status`. Leaves `printout` open. */
void lisp_process_end(struct lisp_process *process);
