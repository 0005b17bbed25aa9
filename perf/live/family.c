#include "perf/live/family.h"

#include "util/file.h"

#include <unistd.h>

void family_deinit(struct family *family)
{
    word_map_deinit(&family->threads);
    word_map_deinit(&family->sizes);
}

static bool is_our_program(pid_t pid)
{
    AUTO_FREE char *path = process_path(pid, "exe");
    struct stat its, ours;
    return pid == getpid() || (stat(path, &its) == 0 && stat("/proc/self/exe", &ours) == 0 &&
                               file_is_same(&its, &ours));
}

void family_find_children(pid_t pid, pid_vector *children)
{
    AUTO_VECTOR pid_vector all = {0};
    process_children(pid, &all);
    vector_each (child, &all)
        if (process_is_running(*child) && !is_our_program(*child))
            vector_push(children, *child);
}

static pid_t process_of(const struct family *family, pid_t tid)
{
    const union word *process = word_map_find(&family->threads, (uint64_t)tid);
    return process ? (pid_t)process->number : 0;
}

static void remove_thread(struct family *family, pid_t tid)
{
    uint64_t pid = (uint64_t)process_of(family, tid);
    if (!pid)
        return;
    word_map_remove(&family->threads, (uint64_t)tid);
    if (!--word_map_put(&family->sizes, pid)->number)
        word_map_remove(&family->sizes, pid);
}

static void add_thread(struct family *family, pid_t pid, pid_t tid)
{
    if (process_of(family, tid) == pid)
        return;
    remove_thread(family, tid);
    word_map_put(&family->threads, (uint64_t)tid)->number = (uint64_t)pid;
    word_map_put(&family->sizes, (uint64_t)pid)->number++;
}

void family_adopt(struct family *family, pid_t pid)
{
    AUTO_VECTOR pid_vector threads = {0};
    error_destroy(process_threads(pid, &threads));
    vector_each (tid, &threads)
        if (*tid != pid || process_is_thread_running(pid))
            add_thread(family, pid, *tid);
}

void family_disown(struct family *family, pid_t pid)
{
    if (!family_has(family, pid))
        return;
    AUTO_VECTOR pid_vector threads = {0};
    word_map_each (entry, &family->threads)
        if (entry->value.number == (uint64_t)pid)
            vector_push(&threads, (pid_t)entry->key);
    vector_each (tid, &threads)
        remove_thread(family, *tid);
}

bool family_has(const struct family *family, pid_t pid)
{
    return word_map_find(&family->sizes, (uint64_t)pid);
}

void family_list(const struct family *family, pid_vector *processes)
{
    processes->count = 0;
    word_map_each (entry, &family->sizes)
        vector_push(processes, (pid_t)entry->key);
}

/* A number that is given out anew is no longer that of a member whose end we missed. */
static bool follow_birth(struct family *family, const struct event *event)
{
    if (!family_has(family, event->fork.parent_pid)) {
        family_disown(family, event->tid);
        remove_thread(family, event->tid);
        return false;
    }
    add_thread(family, event->pid, event->tid);
    return true;
}

bool family_follow(struct family *family, const struct event *event)
{
    bool is_member = family_has(family, event->pid);
    switch (event->type) {
    case EVENT_LOST:
        return true;
    case EVENT_FORK:
        return follow_birth(family, event);
    case EVENT_EXIT:
        remove_thread(family, event->tid);
        return is_member;
    case EVENT_SWITCH: /* a thread leaves its CPU once more after the record of its end */
        return is_member && process_of(family, event->tid) == event->pid;
    case EVENT_SAMPLE:
        add_thread(family, event->pid, event->tid);
        return true;
    case EVENT_NAME: /* the thread that execs is the only one left, and takes the leader's number */
        if (is_member && event->name.is_exec) {
            if (word_map_find(&family->sizes, (uint64_t)event->pid)->number > 1 ||
                !process_of(family, event->pid))
                family_disown(family, event->pid);
            add_thread(family, event->pid, event->pid);
        }
        return is_member;
    default:
        return is_member;
    }
}
