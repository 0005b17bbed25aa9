#include "record/dumper.h"

#include "profile/label.h"
#include "record/snapshot.h"
#include "util/process.h"

#define LONGEST_PAUSE (100 * MILLISECOND) /* for something to be seen between collections */

typedef VECTOR(const struct glimpsed_thread *) glimpse_vector;

struct dumper {
    pid_t pid;
    struct pipeline *pipeline;
    struct snapshot snapshot;
    struct thread_facts facts;
    struct word_map index_of; /* from a thread's ID, as its own namespace has it, to its index */
    glimpse_vector glimpses;  /* parallel to the dump's threads */
};

static void dumper_deinit(struct dumper *dumper)
{
    pipeline_destroy_indirect(&dumper->pipeline);
    snapshot_deinit(&dumper->snapshot);
    word_map_deinit_owned(&dumper->facts.conditions);
    vector_deinit(&dumper->facts.held);
    word_map_deinit(&dumper->index_of);
    vector_deinit(&dumper->glimpses);
}

static uint32_t index_of(const struct dumper *dumper, uint64_t inner_tid)
{
    const union word *index = inner_tid ? word_map_find(&dumper->index_of, inner_tid) : NULL;
    return index ? (uint32_t)index->number : NO_INDEX;
}

static bool pause_before(uint64_t deadline)
{
    clock_sleep(MILLISECOND);
    return clock_now() < deadline;
}

static void read_facts(struct dumper *dumper, struct dump *dump)
{
    struct process_names *names = pipeline_names(dumper->pipeline, dumper->pid);
    uint64_t deadline = clock_now() + LONGEST_PAUSE;
    while (!process_names_read_facts(names, &dumper->snapshot.words, &dumper->facts) &&
           pause_before(deadline))
        continue;
    vector_each (glimpse, &dumper->snapshot.threads) {
        if (!glimpse->is_known)
            continue;
        word_map_put(&dumper->index_of, (uint32_t)process_names_inner_tid(names, glimpse->tid))
            ->number = dump->threads.count;
        vector_push(&dumper->glimpses, glimpse);
        vector_push(&dump->threads, (struct dumped_thread){glimpse->tid, "", NO_INDEX,
                                                           .wait = wait_words[WAIT_RUNNING]});
    }
    for (size_t i = 0; i < dump->threads.count; i++) {
        int32_t owner = dumper->glimpses.items[i]->wait.owner;
        dump->threads.items[i].owner = index_of(dumper, (uint32_t)owner);
    }
}

/* A lock that a thread has taken since its stack was read would seem to have been left locked. */
static void drop_later_locks(struct dumper *dumper)
{
    wait_vector *held = &dumper->facts.held;
    size_t kept = 0;
    vector_each (lock, held) {
        uint32_t owner = index_of(dumper, (uint32_t)lock->owner);
        if (owner != NO_INDEX && snapshot_was_held(dumper->pid, dumper->pipeline, &dumper->snapshot,
                                                   dumper->glimpses.items[owner], lock))
            held->items[kept++] = *lock;
    }
    held->count = kept;
}

/* The threads were seen one after another, so a cycle counts only if all of it is seen at once. */
static bool waits_on(const struct dumper *dumper, const struct dump *dump, uint32_t first)
{
    AUTO_VECTOR glimpse_vector chain = {0};
    uint32_t at = first;
    do {
        vector_push(&chain, dumper->glimpses.items[at]);
        at = dump->threads.items[at].owner;
    } while (at != first && at != NO_INDEX);
    return snapshot_wait_together(dumper->pid, dumper->pipeline, chain.items, chain.count);
}

/* Each collection wakes the waiters, and a wait with a time-out starts anew, so it takes tries. */
static void find_endless_waits(const struct dumper *dumper, struct dump *dump)
{
    struct dumped_thread *threads = dump->threads.items;
    AUTO_VECTOR VECTOR(uint32_t) suspects = {0}; /* one of each cycle, and those with no owner */
    AUTO_FREE size_t *walks = allocate(dump->threads.count, sizeof *walks); /* that reached each */
    for (uint32_t start = 0; start < dump->threads.count; start++) {
        int32_t owner = dumper->glimpses.items[start]->wait.owner;
        /* An owner that is not among the threads may have been born since they were listed. */
        if (owner && threads[start].owner == NO_INDEX && !process_is_thread_running(owner))
            vector_push(&suspects, start);
        uint32_t at = start;
        for (; at != NO_INDEX && !walks[at]; at = threads[at].owner)
            walks[at] = start + 1;
        if (at != NO_INDEX && walks[at] == start + 1)
            vector_push(&suspects, at);
    }
    uint64_t deadline = clock_now() + LONGEST_PAUSE;
    do {
        size_t kept = 0;
        vector_each (suspect, &suspects) {
            if (!waits_on(dumper, dump, *suspect))
                suspects.items[kept++] = *suspect;
            else if (threads[*suspect].owner == NO_INDEX)
                threads[*suspect].is_owner_gone = true;
            else
                vector_push(&dump->deadlocks, *suspect);
        }
        suspects.count = kept;
    } while (suspects.count && pause_before(deadline));
}

static void add_sample(struct dump *dump, struct dumped_thread *thread, const struct tally *tally)
{
    const struct profile *profile = dump->profile;
    const struct label *span = label_find(profile, tally->labels, LABEL_SPAN);
    bool has_stack = profile->stacks.items[tally->stack].parent != NO_INDEX ||
                     profile_function_at(profile, tally->stack)->kind != FUNCTION_UNKNOWN;
    thread->name = profile->threads.items[tally->thread].name;
    thread->stack = has_stack ? tally->stack : NO_INDEX;
    thread->kind = label_wait(profile, tally->labels);
    thread->wait = label_find(profile, tally->labels, LABEL_WAIT)->text;
    thread->span = span ? span->text : NULL;
    for (uint32_t stack = tally->stack; stack != NO_INDEX && !thread->debugger;
         stack = profile->stacks.items[stack].parent) {
        enum role role = profile_function_at(profile, stack)->role;
        thread->debugger = role == ROLE_DEBUGGER || role == ROLE_MONITOR ? role : ROLE_NONE;
    }
}

static void add_facts(const struct dumper *dumper, struct dump *dump)
{
    struct dumped_thread *threads = dump->threads.items;
    CLEANUP(word_map_deinit) struct word_map by_tid = {0};
    for (size_t i = 0; i < dump->threads.count; i++) {
        const struct wait *wait = &dumper->glimpses.items[i]->wait;
        word_map_put(&by_tid, (uint64_t)threads[i].tid)->pointer = &threads[i];
        threads[i].lock =
            wait->kind == WAIT_LOCK ? profile_string(dump->profile, wait->name) : NULL;
    }
    vector_each (tally, &dump->profile->tallies)
        add_sample(
            dump,
            word_map_pointer(&by_tid, (uint64_t)dump->profile->threads.items[tally->thread].tid),
            tally);
    vector_each (lock, &dumper->facts.held)
        vector_push(&threads[index_of(dumper, (uint32_t)lock->owner)].holds,
                    profile_string(dump->profile, lock->name));
    word_map_each (entry, &dumper->facts.conditions) {
        uint32_t index = index_of(dumper, entry->key);
        if (index != NO_INDEX && threads[index].debugger != ROLE_MONITOR) {
            threads[index].debugger = ROLE_DEBUGGER;
            threads[index].condition = profile_string(dump->profile, entry->value.pointer);
        }
    }
}

struct error *dumper_take(pid_t pid, struct dump *dump)
{
    CLEANUP(dumper_deinit) struct dumper dumper = {pid};
    const struct pipeline_options options = {
        .symbols = {.machine = MACHINE_HOST, .is_live = true, .is_monotonic = true},
        .is_frugal = true,
        .keeps_helpers = true};
    TRY(pipeline_create(&options, &dumper.pipeline));
    pipeline_add_counter(dumper.pipeline, "threads", UNIT_EVENTS);
    pipeline_start_timeline(dumper.pipeline, clock_now(), 0);
    TRY(snapshot_take(pid, dumper.pipeline, &dumper.snapshot));
    pipeline_advance(dumper.pipeline, clock_now());
    dump->pid = pid;
    read_facts(&dumper, dump);
    if (!dump->threads.count)
        return error_create(ERROR_SYSTEM, "process %d has ended", pid);
    drop_later_locks(&dumper);
    find_endless_waits(&dumper, dump);
    dump->profile = pipeline_take_interval(dumper.pipeline);
    add_facts(&dumper, dump);
    if (dumper.snapshot.obstacle)
        profile_note(dump->profile, "running threads have no stacks: %s",
                     dumper.snapshot.obstacle->message);
    return NULL;
}
