#include "symbols/heap/thread_names.h"

#include "util/vector.h"

/* Two changes that are this close make a thread restless, for this long. */
#define CLOSE_CHANGES (50 * MILLISECOND)
#define RESTLESS_TIME (200 * MILLISECOND)
/* The samples of a thread that has gone may be named this much later. */
#define AFTERLIFE (2 * SECOND)

/* All looks from `first` to `last` found `name`, which is to be trusted from `calm` on. */
struct spell {
    const char *name;
    uint64_t first, last, calm;
};

struct named_thread {
    struct spell now, before;
    uint64_t gone; /* if not 0, the first look that did not find it */
};

void thread_names_deinit(struct thread_names *names)
{
    word_map_deinit_owned(&names->threads);
    string_set_deinit(&names->strings);
}

void thread_names_observe(struct thread_names *names, int32_t tid, const char *name, uint64_t time)
{
    union word *entry = word_map_put(&names->threads, (uint32_t)tid);
    if (!entry->pointer)
        entry->pointer = allocate(1, sizeof(struct named_thread));
    struct named_thread *thread = entry->pointer;
    if (thread->gone)
        *thread = (struct named_thread){0};
    if (!thread->now.name) {
        thread->now.name = name;
    } else if (thread->now.name != name) {
        struct spell ended = thread->before = thread->now;
        bool is_restless = ended.first && (time - ended.first < CLOSE_CHANGES || time < ended.calm);
        thread->now = (struct spell){name, time, .calm = time + (is_restless ? RESTLESS_TIME : 0)};
    }
    thread->now.last = time;
}

void thread_names_end_look(struct thread_names *names, uint64_t time)
{
    AUTO_VECTOR VECTOR(uint64_t) forgotten = {0};
    word_map_each (entry, &names->threads) {
        struct named_thread *thread = entry->value.pointer;
        if (!thread->gone && thread->now.last < time)
            thread->gone = time;
        if (thread->gone && time - thread->gone > AFTERLIFE) {
            free(thread);
            vector_push(&forgotten, entry->key);
        }
    }
    vector_each (tid, &forgotten)
        word_map_remove(&names->threads, *tid);
}

bool thread_names_cover(const struct thread_names *names, int32_t tid, uint64_t time)
{
    const struct named_thread *thread = word_map_pointer(&names->threads, (uint32_t)tid);
    return thread && time <= thread->now.last;
}

struct thread_name thread_names_find(const struct thread_names *names, int32_t tid, uint64_t time)
{
    const struct named_thread *thread = word_map_pointer(&names->threads, (uint32_t)tid);
    if (!thread || (thread->gone && time >= thread->gone))
        return (struct thread_name){.until = FOREVER};
    const struct spell *spell = time >= thread->now.first ? &thread->now : &thread->before;
    if (time >= spell->calm && time <= spell->last)
        return (struct thread_name){spell->name, .until = spell->last + 1};
    /* No look has found it since. Most threads are never renamed. */
    if (!thread->before.name)
        return (struct thread_name){spell->name, .until = FOREVER, .started = spell->last};
    uint64_t until = time < spell->calm ? spell->calm : thread->now.first;
    return (struct thread_name){.is_in_doubt = true, .until = until > time ? until : FOREVER};
}
