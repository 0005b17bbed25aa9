/* The threads that the events have told of, with their names. A zeroed table is empty. */
#pragma once

#include "util/hash.h"

enum { THREAD_NAME_SIZE = 64 };

struct known_thread {
    int32_t pid, tid;
    char name[THREAD_NAME_SIZE]; /* the kernel's */
    uint32_t index;              /* in the profile being made; NO_INDEX until it has a sample */
    uint64_t samples;
};

struct thread_table {
    struct word_map threads; /* by thread ID */
    struct word_map sizes;   /* from a process to the number of its threads */
};

/* Returns NULL for a thread that is not known. A result lives until its thread is removed. */
struct known_thread *thread_table_find(const struct thread_table *table, int32_t tid);
/* Adds the thread if need be; it then has the name of its process. */
struct known_thread *thread_table_get(struct thread_table *table, int32_t pid, int32_t tid);
/* Returns whether it was the last thread of its process. */
bool thread_table_remove(struct thread_table *table, int32_t tid);
void thread_table_deinit(struct thread_table *table);

void known_thread_rename(struct known_thread *thread, const char *name);
