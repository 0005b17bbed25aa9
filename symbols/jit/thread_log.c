#include "symbols/jit/thread_log.h"

#include <string.h>

enum { MOST_THREADS = 1 << 17, MOST_OLD_THREADS = 4096 };

/* A thread runs before the agent learns of it. The kernel takes far longer to use an ID again. */
#define HEAD_START (50 * MILLISECOND)

struct logged_thread {
    struct logged_thread *older, *newer; /* with the same ID */
    uint64_t started, until;
    int32_t tid;
    char name[];
};

static void drop_oldest(struct thread_log *log, size_t count)
{
    struct logged_thread **threads = log->threads.items;
    for (size_t i = 0; i < count; i++) {
        if (threads[i]->newer)
            threads[i]->newer->older = NULL;
        else
            word_map_remove(&log->newest, (uint32_t)threads[i]->tid);
        free(threads[i]);
    }
    log->threads.count -= count;
    if (count)
        memmove(threads, threads + count, log->threads.count * sizeof(void *));
}

void thread_log_deinit(struct thread_log *log)
{
    drop_oldest(log, log->threads.count);
    vector_deinit(&log->threads);
    word_map_deinit(&log->newest);
}

static uint64_t earliest_sample(const struct logged_thread *thread)
{
    return thread->started - MIN(thread->started, HEAD_START);
}

void thread_log_add(struct thread_log *log, int32_t tid, const char *name, uint64_t time)
{
    if (log->threads.count == MOST_THREADS)
        drop_oldest(log, MOST_THREADS / 4);
    size_t size = strlen(name) + 1;
    struct logged_thread *thread = allocate(1, sizeof *thread + size);
    union word *newest = word_map_put(&log->newest, (uint32_t)tid);
    *thread = (struct logged_thread){newest->pointer, NULL, time, FOREVER, tid};
    memcpy(thread->name, name, size);
    if (thread->older) {
        thread->older->newer = thread;
        thread->older->until = MIN(thread->older->until, earliest_sample(thread));
    }
    newest->pointer = thread;
    vector_push(&log->threads, thread);
}

void thread_log_note_gap(struct thread_log *log)
{
    vector_each (thread, &log->threads)
        (*thread)->until = MIN((*thread)->until, (*vector_last(&log->threads))->started + 1);
}

static const char *only_name(const struct logged_thread *newest)
{
    for (const struct logged_thread *thread = newest; thread; thread = thread->older)
        if (strcmp(thread->name, newest->name) != 0 || newest->until != FOREVER)
            return NULL;
    return newest && *newest->name ? newest->name : NULL;
}

struct thread_name thread_log_find(const struct thread_log *log, int32_t tid, uint64_t time)
{
    const struct logged_thread *thread = word_map_pointer(&log->newest, (uint32_t)tid);
    if (time >= ANY_TIME)
        return (struct thread_name){only_name(thread), .until = FOREVER};
    uint64_t next = FOREVER;
    for (; thread && earliest_sample(thread) > time; thread = thread->older)
        next = earliest_sample(thread);
    if (!thread || time >= thread->until || !*thread->name)
        return (struct thread_name){.until = next};
    return (struct thread_name){thread->name, .until = thread->until, .started = thread->started};
}

void thread_log_forget(struct thread_log *log, uint64_t time)
{
    size_t count = 0;
    while (count + MOST_OLD_THREADS < log->threads.count &&
           log->threads.items[count]->started < time)
        count++;
    drop_oldest(log, count);
}
