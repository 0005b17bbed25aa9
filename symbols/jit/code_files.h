/*
 * Finding a process's journal or perf map in a shared /tmp, and deciding whether it wrote them.
 *
 * A file's name proves nothing: a process keeps its ID through an exec, IDs are used again, and
 * each PID namespace has the same ones. Our agent stamps both its files with a key, and maps the
 * journal at an offset that holds the key. The kernel reports that mapping, so such a file belongs
 * to the process that has the mapping, and to no other. Other tools' files have no key. They are
 * judged by their inode if they are mapped, and by when they were written.
 */
#pragma once

#include "symbols/code_source.h"
#include "util/string_set.h"

#include <sys/stat.h>

/* A jitdump that a process has mapped. */
struct mapped_journal {
    const char *path;
    uint64_t inode;      /* 0 if not known */
    uint64_t time;       /* of the mapping, on the samples' clock */
    uint32_t key;        /* 0 if it has none */
    uint32_t generation; /* 0 if the process writes it; else it is its own or an ancestor's */
};

typedef VECTOR(struct mapped_journal) mapped_journal_vector;

/* Whether a mapped file's name marks it as a jitdump, ours or another runtime's. */
bool code_files_is_jitdump(const char *path);

/* Returns false unless the mapping is of one. */
bool mapped_journal_parse(const char *path, uint64_t offset, uint64_t inode,
                          struct string_set *paths, struct mapped_journal *journal);

/* Returns the one with KEY that the process writes itself; or NULL. */
const struct mapped_journal *mapped_journal_find(const mapped_journal_vector *journals,
                                                 uint32_t key);

/* Whose files are wanted. */
struct code_owner {
    pid_t inner_pid;  /* as the process itself knows it */
    uid_t user;       /* files of others than this user, ourselves and root need more proof */
    const char *root; /* what stands before the process's own paths; may be empty */
    bool are_copies;  /* the files under it, so that their inodes and times mean nothing */
    /* In nanoseconds since 1970, or 0: a file without a key was last written between these. */
    uint64_t not_before, not_after;
    uint64_t recorded_at; /* a jitdump without a key was made before this; or 0 */
};

/* These set *SOURCE to NULL if there is no such file. An error tells why a file was not used. */
MUST_CHECK struct error *code_files_open_journal(const struct code_owner *owner,
                                                 const struct mapped_journal *journal,
                                                 struct code_source **source);
/* JOURNALS are those that the process has mapped. */
MUST_CHECK struct error *code_files_open_map(const struct code_owner *owner,
                                             const mapped_journal_vector *journals,
                                             struct code_source **source);

/* Opens a file that the user named: a jitdump or a perf map, known by its content. */
MUST_CHECK struct error *code_files_open_named(const char *path, struct code_source **source,
                                               uint32_t *key);

/* Returns nanoseconds since 1970. */
uint64_t code_files_time(const struct statx_timestamp *time);

/* Removes the journal and the map that our agent wrote for PID, if it wrote any. */
void code_files_remove(pid_t pid);
