/*
 * The threads that the events have told of, and the name that each had at each sample.
 *
 * The kernel's name comes with the events, and the Lisp's must be asked for, and may come late. So
 * a raw profile has a row of `threads`, a stint, for each thread under each of its names. The
 * first Lisp name also renames the thread's earlier stints. Any later name starts another stint,
 * until there are so many that a name's group must do.
 */
#pragma once

#include "profile/profile.h"

enum { THREAD_NAME_SIZE = 64 };

struct known_thread {
    int32_t pid, tid;
    char name[THREAD_NAME_SIZE]; /* the kernel's */
    char *lisp_name;             /* NULL until it is known */
    uint64_t next_question;      /* when to ask for that again */
    int32_t inner_tid;           /* in its process's own PID namespace; 0 until it is asked for */
    uint64_t stack_top;          /* as in struct unwound */

    /* Private. */
    bool is_renamed;        /* by the kernel, since it got its Lisp name */
    uint32_t stint, newest; /* the current one, and the head of its list; or NO_INDEX */
};

/* A zeroed table is empty. */
struct thread_table {
    struct word_map threads; /* by thread ID */
    struct word_map sizes;   /* from a process to the number of its threads */
    VECTOR(struct stint { uint32_t labels, older; }) stints;
};

/* Returns NULL for a thread that is not known. A result lives until its thread is removed. */
struct known_thread *thread_table_find(const struct thread_table *table, int32_t tid);
/* Adds the thread if need be; it then has the name of its process. */
struct known_thread *thread_table_get(struct thread_table *table, int32_t pid, int32_t tid);
/* Returns whether it was the last thread of its process. */
bool thread_table_remove(struct thread_table *table, int32_t tid);
void thread_table_deinit(struct thread_table *table);

/* The kernel has named THREAD. IS_NEW: it has just begun, or runs another program. */
void known_thread_rename(struct known_thread *thread, const char *name, bool is_new);
/* The Lisp is renaming THREAD, and which name it has now is not known. */
void known_thread_doubt(struct known_thread *thread);
/* NAME, which may be NULL, is what the Lisp now calls THREAD. */
void thread_table_learn(struct thread_table *table, struct known_thread *thread, const char *name,
                        struct profile *raw);
/* Returns the thread of RAW that a sample of THREAD now belongs to. */
uint32_t thread_table_stint(struct thread_table *table, struct known_thread *thread,
                            struct profile *raw);
/* Gives RAW's tallies their labels, after which it takes no more; and forgets the stints. */
void thread_table_finish(struct thread_table *table, struct profile *raw);

/* Which threads' samples to keep. An empty set allows all. */
struct thread_selection {
    struct word_map pids, tids;
    struct string_set names; /* the kernel's */
};

bool known_thread_is_selected(const struct known_thread *thread,
                              const struct thread_selection *selection);
