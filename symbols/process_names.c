#include "symbols/process_names.h"

#include "symbols/heap/source.h"
#include "util/process.h"

#include <stdio.h>
#include <unistd.h>

#define SEARCH_INTERVAL (50 * MILLISECOND)

/* Binds SOURCE to each of the process's own sources, best first. */
#define EACH_SOURCE(source, names)                                                                 \
    for (struct code_source * all[] = {(names)->journal, (names)->map, (names)->heap}, **at = all, \
                              *(source);                                                           \
         at < all + COUNT_OF(all); at++)                                                           \
        if (((source) = *at))

static void destroy_source(struct code_source *source)
{
    if (source)
        source->methods->destroy(source);
}

void process_names_deinit(struct process_names *names)
{
    EACH_SOURCE (source, names)
        destroy_source(source);
    error_destroy(names->file_error);
    error_destroy(names->heap_error);
}

static void describe_owner(struct process_names *names)
{
    const struct naming_context *context = names->context;
    names->owner =
        (struct code_owner){.pid = names->pid, .inner_pid = names->pid, .user = geteuid()};
    if (!context->options.is_live) {
        names->owner.not_after = context->options.symfs ? 0 : context->options.recorded_at;
        return;
    }
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(names->pid, &status);
    if (!gone) {
        names->owner.inner_pid = status.inner_pid;
        names->owner.user = status.owner;
        names->owner.not_before = status.started;
    }
    if (names->began)
        names->owner.not_before = clock_read(CLOCK_REALTIME) - (clock_now() - names->began);
}

static void keep_file_error(struct process_names *names, struct error *error)
{
    error_destroy(names->file_error);
    names->file_error = error;
}

static void open_files(struct process_names *names, const char *root)
{
    struct code_owner owner = names->owner;
    owner.root = root;
    owner.jitdump =
        names->context->options.journal ? names->context->options.journal : names->jitdump;
    struct error *error = code_files_open_journal(&owner, &names->journal);
    bool is_comparable =
        names->context->options.is_monotonic && names->journal && names->journal->started;
    if (is_comparable && names->journal->started < names->began) {
        /* It describes what the process was before its exec, and so does the map. */
        destroy_source(TAKE(names->journal));
        names->owner.not_before = clock_read(CLOCK_REALTIME) + SEARCH_INTERVAL;
        return;
    }
    if (!names->journal && !names->map) {
        struct error *map_error = code_files_open_map(&owner, &names->map);
        error_destroy(error ? map_error : NULL);
        error = error ? error : map_error;
    }
    keep_file_error(names, error);
}

static void search_files(struct process_names *names)
{
    const struct naming_context *context = names->context;
    if (context->options.is_live) {
        char root[sizeof "/proc/-2147483648/root"];
        snprintf(root, sizeof root, "/proc/%d/root", names->pid);
        if (access(root, F_OK) == 0)
            open_files(names, root);
        else if (names->owner.inner_pid == names->pid)
            open_files(names, "");
        names->next_search = clock_now() + SEARCH_INTERVAL;
        return;
    }
    if (context->options.symfs)
        open_files(names, context->options.symfs);
    if (!names->journal && !names->map && !context->options.is_other_machine)
        open_files(names, "");
}

static void open_heap(struct process_names *names)
{
    const struct lisp *lisp;
    struct lisp_runtime runtime;
    names->has_tried_heap = true;
    names->heap_error =
        lisp_open_runtime(names->context->options.lisps, names->pid, &lisp, &runtime);
    if (lisp) {
        names->lisp = lisp;
        names->heap = heap_source_create(lisp->heap, &runtime);
    }
}

static bool prefers_heap(const struct process_names *names)
{
    return names->lisp && names->lisp->prefers_heap;
}

/* Returns NULL if there is none, or if the journal has taken its place. */
static struct code_source *heap_in_use(const struct process_names *names)
{
    return !names->journal || prefers_heap(names) ? names->heap : NULL;
}

/* Returns whether it found a new source. */
static bool search(struct process_names *names)
{
    if (names->journal || names->context->given)
        return false;
    const struct code_source *earlier_map = names->map;
    search_files(names);
    if ((!names->journal || prefers_heap(names)) && names->context->options.is_live &&
        !names->has_tried_heap) {
        open_heap(names);
        return true;
    }
    return names->journal || names->map != earlier_map;
}

void process_names_open(struct process_names *names)
{
    if (names->is_wanted && !names->has_new_jitdump)
        return;
    if (!names->is_wanted)
        describe_owner(names);
    names->is_wanted = true;
    names->has_new_jitdump = false;
    search(names);
}

void process_names_note_jitdump(struct process_names *names, const char *path)
{
    names->jitdump = path;
    names->has_new_jitdump = true;
}

static enum code_answer ask(const struct process_names *names, struct code_source *source,
                            uint64_t address, uint64_t time, struct code_match *match)
{
    *match = (struct code_match){.until = FOREVER};
    if (!source)
        return CODE_NONE;
    if (names->context->options.is_monotonic)
        return source->methods->find(source, address, time, match);
    enum code_answer answer = source->methods->find(source, address, ANY_TIME, match);
    match->until = FOREVER;
    return answer;
}

/*
 * A live heap is a better witness than a map, which has no times and serves only where the heap
 * knows of no code. A journal serves also where the heap cannot tell.
 */
static enum code_answer ask_own_sources(const struct process_names *names, uint64_t address,
                                        uint64_t time, bool is_in_module, struct code_match *match)
{
    struct code_source *heap = is_in_module ? NULL : heap_in_use(names);
    struct code_source *file = names->journal ?: names->map;
    if (!heap)
        return ask(names, file, address, time, match);
    enum code_answer answer = ask(names, heap, address, time, match);
    if (!file || answer == CODE_FOUND || (answer == CODE_UNCERTAIN && !names->journal))
        return answer;
    uint64_t until = match->until;
    enum code_answer second = ask(names, file, address, time, match);
    match->until = MIN(match->until, until);
    return second == CODE_NONE ? answer : second;
}

enum code_answer process_names_find(struct process_names *names, uint64_t address, uint64_t time,
                                    bool is_in_module, struct code_match *match)
{
    if (names->context->given)
        return ask(names, names->context->given, address, time, match);
    process_names_open(names);
    enum code_answer answer = ask_own_sources(names, address, time, is_in_module, match);

    /* A forked child has its parent's code, until its own agent has told anew what it has. */
    uint64_t own_from = process_names_agent_started(names);
    bool is_inherited =
        names->parent && (!own_from || (names->context->options.is_monotonic && time < own_from));
    /* Only an agent would have told of changes since the fork; a heap is read afresh. */
    if (answer == CODE_FOUND || !is_inherited || (!names->parent->journal && names->heap))
        return answer;
    uint64_t until = own_from ? MIN(match->until, own_from) : match->until;
    answer = process_names_find(names->parent, address, names->began, is_in_module, match);
    match->until = until;
    return answer;
}

bool process_names_refresh(struct process_names *names)
{
    bool has_changed = names->has_new_jitdump;
    if (has_changed)
        process_names_open(names);
    if (!names->is_wanted)
        return false;
    has_changed |= clock_now() >= names->next_search && search(names);
    EACH_SOURCE (source, names) {
        if (source->methods->refresh)
            has_changed |= source->methods->refresh(source);
        if (source == names->journal && !heap_in_use(names))
            break;
    }
    return has_changed;
}

uint64_t process_names_horizon(const struct process_names *names)
{
    const struct code_source *source = heap_in_use(names) ?: names->journal;
    return source && source->methods->horizon ? source->methods->horizon(source) : FOREVER;
}

uint64_t process_names_patience(const struct process_names *names)
{
    return heap_in_use(names) ? names->heap->methods->patience(names->heap) : FOREVER;
}

void process_names_forget(struct process_names *names, uint64_t time)
{
    if (names->journal && !heap_in_use(names)) {
        destroy_source(TAKE(names->map));
        destroy_source(TAKE(names->heap));
    }
    EACH_SOURCE (source, names)
        if (source->methods->forget)
            source->methods->forget(source, time);
}

/* Returns TID as the process's own PID namespace has it; 0 if the thread has gone. */
static int32_t inner_tid(const struct process_names *names, int32_t tid)
{
    if (!names->is_wanted || names->owner.inner_pid == names->pid)
        return tid;
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(tid, &status);
    return gone ? 0 : status.inner_pid;
}

uint64_t process_names_thread_block(struct process_names *names, int32_t tid)
{
    return names->heap ? names->heap->methods->thread_block(names->heap, inner_tid(names, tid)) : 0;
}

const char *process_names_thread(struct process_names *names, int32_t tid)
{
    tid = inner_tid(names, tid);
    EACH_SOURCE (source, names) {
        const char *name =
            source->methods->thread_name ? source->methods->thread_name(source, tid) : NULL;
        if (name)
            return name;
    }
    return NULL;
}

const char *process_names_implementation(const struct process_names *names)
{
    if (names->context->given)
        return names->context->given->implementation;
    EACH_SOURCE (source, names)
        if (source->implementation)
            return source->implementation;
    return names->parent ? process_names_implementation(names->parent) : NULL;
}

const struct lisp *process_names_lisp(struct process_names *names)
{
    if (!names->context->given)
        process_names_open(names);
    const char *implementation = names->lisp ? NULL : process_names_implementation(names);
    if (implementation)
        names->lisp = lisp_of_implementation(names->context->options.lisps, implementation);
    return names->lisp;
}

const struct interpreter *process_names_interpreter(const struct process_names *names)
{
    const struct code_source *source =
        names->context->given ? names->context->given : names->journal;
    if (source && source->interpreter)
        return source->interpreter;
    return names->parent ? process_names_interpreter(names->parent) : NULL;
}

uint64_t process_names_agent_started(const struct process_names *names)
{
    return names->journal && names->journal->implementation ? names->journal->started : 0;
}

bool process_names_exist(const struct process_names *names)
{
    return names->context->given || names->journal || names->map || names->heap ||
           (names->parent && process_names_exist(names->parent));
}

void process_names_warn(const struct process_names *names)
{
    struct string_set *warnings = &names->context->warnings;
    if (names->journal) {
        string_set_intern(warnings, names->journal->warning);
        return;
    }
    EACH_SOURCE (source, names)
        string_set_intern(warnings, source->warning);
    if (names->file_error)
        string_set_intern(warnings, names->file_error->message);
    if (names->heap_error && !names->map && !names->has_ended)
        string_set_intern(warnings, names->heap_error->message);
}
