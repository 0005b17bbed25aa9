#include "record/thread_table.h"

#include "profile/label.h"
#include "util/text.h"

enum { KERNEL_NAME_LENGTH = 15, MOST_NAMES_OF_A_THREAD = 100 };

#define DOUBTFUL_NAME "[unknown]"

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
    *thread = (struct known_thread){pid, tid};
    const struct known_thread *leader = thread_table_find(table, pid);
    known_thread_rename(thread, leader ? leader->name : "", true);
    word_map_put(&table->threads, (uint64_t)tid)->pointer = thread;
    word_map_put(&table->sizes, (uint64_t)pid)->number++;
    return thread;
}

bool thread_table_remove(struct thread_table *table, int32_t tid)
{
    AUTO_FREE struct known_thread *thread = thread_table_find(table, tid);
    if (!thread)
        return false;
    free(thread->lisp_name);
    word_map_remove(&table->threads, (uint64_t)tid);
    if (--word_map_put(&table->sizes, (uint64_t)thread->pid)->number)
        return false;
    word_map_remove(&table->sizes, (uint64_t)thread->pid);
    return true;
}

void thread_table_deinit(struct thread_table *table)
{
    word_map_each (entry, &table->threads) {
        free(((struct known_thread *)entry->value.pointer)->lisp_name);
        free(entry->value.pointer);
    }
    vector_deinit(&table->stints);
    word_map_deinit(&table->threads);
    word_map_deinit(&table->sizes);
}

void known_thread_rename(struct known_thread *thread, const char *name, bool is_new)
{
    if (is_new) {
        free(TAKE(thread->lisp_name));
        thread->newest = NO_INDEX;
    } else if (strcmp(name, thread->name) == 0) {
        return;
    }
    size_t length = strnlen(name, sizeof thread->name - 1);
    memmove(thread->name, name, length);
    thread->name[length] = '\0';
    /* Some Lisps pass a thread's name on to the kernel, which keeps only its start. */
    thread->is_renamed = thread->lisp_name && !text_starts_with(thread->lisp_name, thread->name);
    thread->stint = NO_INDEX;
    thread->next_question = 0;
}

void known_thread_doubt(struct known_thread *thread)
{
    /* The kernel tells of a new name at the very moment. */
    if (thread->is_renamed || (thread->lisp_name && strcmp(thread->lisp_name, DOUBTFUL_NAME) == 0))
        return;
    free(thread->lisp_name);
    thread->lisp_name = copy_string(DOUBTFUL_NAME);
    thread->stint = NO_INDEX;
}

void thread_table_learn(struct thread_table *table, struct known_thread *thread, const char *name,
                        struct profile *raw)
{
    if (!name || !*name || (thread->lisp_name && strcmp(name, thread->lisp_name) == 0))
        return;
    struct stint *stints = table->stints.items;
    for (uint32_t i = thread->newest; !thread->lisp_name && i != NO_INDEX; i = stints[i].older) {
        stints[i].labels = label_add_thread(raw, 0, name);
        raw->threads.items[i].name = profile_string(raw, name);
    }
    free(thread->lisp_name);
    thread->lisp_name = copy_string(name);
    thread->is_renamed = false;
    thread->stint = NO_INDEX;
}

static uint32_t find_stint(const struct thread_table *table, const struct known_thread *thread,
                           const struct profile *raw, const char *name)
{
    uint32_t stint = thread->newest;
    while (stint != NO_INDEX && strcmp(raw->threads.items[stint].name, name) != 0)
        stint = table->stints.items[stint].older;
    return stint;
}

static size_t stint_count(const struct thread_table *table, const struct known_thread *thread)
{
    size_t count = 0;
    for (uint32_t i = thread->newest; i != NO_INDEX; i = table->stints.items[i].older)
        count++;
    return count;
}

uint32_t thread_table_stint(struct thread_table *table, struct known_thread *thread,
                            struct profile *raw)
{
    if (thread->stint != NO_INDEX)
        return thread->stint;
    const char *name = thread->lisp_name && !thread->is_renamed ? thread->lisp_name : thread->name;
    uint32_t labels = label_add_thread(raw, 0, name);
    uint32_t stint = find_stint(table, thread, raw, name);
    if (stint == NO_INDEX && labels && stint_count(table, thread) >= MOST_NAMES_OF_A_THREAD) {
        name = label_find(raw, labels, LABEL_THREAD)->text;
        stint = find_stint(table, thread, raw, name);
    }
    if (stint == NO_INDEX) {
        vector_push(&table->stints, (struct stint){labels, thread->newest});
        vector_push(&raw->threads,
                    (struct thread){thread->pid, thread->tid, profile_string(raw, name)});
        stint = thread->newest = (uint32_t)table->stints.count - 1;
    }
    return thread->stint = stint;
}

void thread_table_finish(struct thread_table *table, struct profile *raw)
{
    profile_each_tally(tally, raw)
    {
        uint32_t own = table->stints.items[tally->thread].labels;
        tally->labels = own && tally->labels ? label_add(raw, tally->labels, raw->label_sets.items[own].label) : own ?: tally->labels;
    }
    table->stints.count = 0;
    word_map_each (entry, &table->threads) {
        struct known_thread *thread = entry->value.pointer;
        thread->stint = thread->newest = NO_INDEX;
    }
}

bool known_thread_is_selected(const struct known_thread *thread,
                              const struct thread_selection *selection)
{
    if ((selection->pids.count && !word_map_find(&selection->pids, (uint64_t)thread->pid)) ||
        (selection->tids.count && !word_map_find(&selection->tids, (uint64_t)thread->tid)))
        return false;
    bool may_be_cut = strlen(thread->name) == KERNEL_NAME_LENGTH;
    vector_each (name, &selection->names.strings)
        if (may_be_cut ? text_starts_with(*name, thread->name) : !strcmp(*name, thread->name))
            return true;
    return !selection->names.strings.count;
}
