/* Finding a process's journal or perf map in a shared /tmp, and deciding whether to trust it. */
#pragma once

#include "symbols/code_source.h"

#include <sys/types.h>

/* Whose files are wanted. */
struct code_owner {
    pid_t pid;
    pid_t inner_pid;     /* as the process itself knows it */
    uid_t user;          /* files of others than this user, ourselves and root are refused */
    const char *root;    /* what stands before the process's own paths; may be empty */
    uint64_t not_before; /* nanoseconds since 1970: a file last written earlier is stale */
    uint64_t not_after;  /* a journal first written later is another process's; 0 for no limit */
    const char *jitdump; /* a path that the process has mapped; or NULL */
};

/* Whether a mapped file's name marks it as a jitdump, ours or another runtime's. */
bool code_files_is_jitdump(const char *path);

/* These set *SOURCE to NULL if there is no such file. An error tells why a file was not used. */
MUST_CHECK struct error *code_files_open_journal(const struct code_owner *owner,
                                                 struct code_source **source);
MUST_CHECK struct error *code_files_open_map(const struct code_owner *owner,
                                             struct code_source **source);

/* Opens a file that the user named: a jitdump or a perf map, known by its content. */
MUST_CHECK struct error *code_files_open_named(const char *path, struct code_source **source);

/* Removes the journal and the map that our agent wrote for PID, if it wrote any. */
void code_files_remove(pid_t pid);
