#include "record/thread_table.h"

#include "util/memory.h"

#include <stdlib.h>
#include <string.h>

struct known_thread *thread_table_find(const struct thread_table *table, int32_t tid)
{
    return word_map_pointer(&table->threads, (uint64_t)tid);
}

struct known_thread *thread_table_get(struct thread_table *table, int32_t pid, int32_t tid)
{
    struct known_thread *thread = thread_table_find(table, tid);
    if (thread && thread->pid == pid)
        return thread;
    thread_table_remove(table, tid);
    thread = allocate(1, sizeof *thread);
    *thread = (struct known_thread){pid, tid, .index = NO_INDEX};
    const struct known_thread *leader = thread_table_find(table, pid);
    if (leader)
        known_thread_rename(thread, leader->name);
    word_map_put(&table->threads, (uint64_t)tid)->pointer = thread;
    word_map_put(&table->sizes, (uint64_t)pid)->number++;
    return thread;
}

bool thread_table_remove(struct thread_table *table, int32_t tid)
{
    AUTO_FREE struct known_thread *thread = thread_table_find(table, tid);
    if (!thread)
        return false;
    word_map_remove(&table->threads, (uint64_t)tid);
    if (--word_map_put(&table->sizes, (uint64_t)thread->pid)->number)
        return false;
    word_map_remove(&table->sizes, (uint64_t)thread->pid);
    return true;
}

void thread_table_deinit(struct thread_table *table)
{
    word_map_each (entry, &table->threads)
        free(entry->value.pointer);
    word_map_deinit(&table->threads);
    word_map_deinit(&table->sizes);
}

void known_thread_rename(struct known_thread *thread, const char *name)
{
    size_t length = strnlen(name, sizeof thread->name - 1);
    memmove(thread->name, name, length);
    thread->name[length] = '\0';
}
