#include "symbols/process_names.h"

#include "symbols/heap/source.h"
#include "util/process.h"

#define SEARCH_INTERVAL (50 * MILLISECOND)

/* The heap of a process with an agent is opened after so many questions about its main thread's
 * name, or about addresses that no journal knows. */
enum { QUESTIONS_BEFORE_HEAP = 10 };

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

void process_names_note_journal(struct process_names *names, const struct mapped_journal *journal)
{
    if (!file_search_note(&names->files, journal))
        return;
    if (!journal->generation)
        names->jitdump = journal->path;
    names->has_new_jitdump = true;
}

void process_names_init(struct process_names *names, struct naming_context *context, pid_t pid,
                        uint64_t began)
{
    *names = (struct process_names){.context = context, .pid = pid, .began = began};
    names->files = (struct file_search){&context->options, pid, began};
    AUTO_VECTOR mapped_journal_vector coming = {0};
    if (context->options.lives)
        lives_journals(context->options.lives, pid, began, &coming);
    vector_each (journal, &coming)
        process_names_note_journal(names, journal);
}

void process_names_deinit(struct process_names *names)
{
    EACH_SOURCE (source, names)
        destroy_source(source);
    if (names->ancestor)
        process_names_deinit(names->ancestor);
    free(names->ancestor);
    file_search_deinit(&names->files);
    error_destroy(names->heap_error);
    collection_log_deinit(&names->collections);
}

static struct process_names *elder_of(const struct process_names *names)
{
    return names->parent ?: names->ancestor;
}

/* Returns the user's own file, if it is for this process. */
static struct code_source *given_for(const struct process_names *names)
{
    const struct naming_context *context = names->context;
    if (!context->given_key || mapped_journal_find(&names->files.journals, context->given_key))
        return context->given;
    const struct lives *lives = context->options.lives;
    bool has_writer = lives && lives_have_key(lives, context->given_key);
    return has_writer || names->files.journals.count ? NULL : context->given;
}

static struct code_source *journal_of(const struct process_names *names)
{
    return given_for(names) ?: names->journal;
}

/* Whether an agent tells of all the code that the process has now. */
static bool has_agent(const struct process_names *names)
{
    const struct code_source *journal = names->journal;
    if (journal ? journal->has_stopped : names->jitdump != NULL)
        return false;
    return (journal && !journal->parent_key) || (names->parent && has_agent(names->parent));
}

static void find_ancestor(struct process_names *names)
{
    AUTO_VECTOR mapped_journal_vector inherited = {0};
    file_search_inherited(&names->files, journal_of(names), &inherited);
    if (!inherited.count)
        return;
    struct process_names *ancestor = names->ancestor = allocate(1, sizeof *ancestor);
    *ancestor = (struct process_names){names->context, names->pid};
    ancestor->files = (struct file_search){names->files.options, names->pid, .is_ancestor = true};
    vector_each (journal, &inherited)
        process_names_note_journal(ancestor, journal);
    process_names_open(ancestor);
}

static void open_heap(struct process_names *names)
{
    const struct lisp *lisp;
    struct lisp_runtime runtime;
    names->has_tried_heap = true;
    names->heap_error =
        lisp_open_runtime(names->context->options.lisps, names->pid, &lisp, &runtime);
    /* A process that is ending belongs to root. */
    if (names->heap_error && !process_is_running(names->pid))
        error_destroy(TAKE(names->heap_error));
    if (lisp) {
        names->lisp = lisp;
        names->heap = heap_source_create(lisp->heap, &runtime);
    }
}

static bool wants_heap(const struct process_names *names)
{
    return !has_agent(names) || (names->lisp && names->lisp->prefers_heap);
}

/* Returns NULL if there is none, or if the agent has taken its place. */
static struct code_source *heap_in_use(const struct process_names *names)
{
    return wants_heap(names) ? names->heap : NULL;
}

static bool may_open_heap(const struct process_names *names)
{
    return names->context->options.is_live && !names->has_tried_heap && !names->files.is_ancestor;
}

/* Returns whether it found a new source. */
static bool search(struct process_names *names)
{
    const void *before[] = {names->journal, names->map, names->heap, names->ancestor};
    bool wants_map = !names->files.is_ancestor && !has_agent(names);
    if (!journal_of(names))
        file_search_run(&names->files, &names->journal, wants_map ? &names->map : NULL);
    names->next_search = clock_now() + SEARCH_INTERVAL;
    if (!elder_of(names))
        find_ancestor(names);
    if (wants_heap(names) && may_open_heap(names))
        open_heap(names);
    const void *after[] = {names->journal, names->map, names->heap, names->ancestor};
    return memcmp(before, after, sizeof before) != 0;
}

void process_names_open(struct process_names *names)
{
    if (names->is_wanted && !names->has_new_jitdump)
        return;
    if (!names->is_wanted)
        file_search_begin(&names->files);
    names->is_wanted = true;
    names->has_new_jitdump = false;
    for (struct process_names *elder = names->parent; elder; elder = elder->parent)
        if (elder->jitdump)
            process_names_open(elder);
    search(names);
}

static enum code_answer ask(const struct process_names *names, struct code_source *source,
                            uint64_t address, uint64_t time, struct code_match *match)
{
    *match = (struct code_match){.until = FOREVER};
    if (!source)
        return CODE_NONE;
    if (names->context->options.is_monotonic || names->files.is_ancestor)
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
    struct code_source *file = journal_of(names) ?: names->map;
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

static bool has_journal_in_line(const struct process_names *names)
{
    return names && (journal_of(names) || has_journal_in_line(elder_of(names)));
}

/*
 * Whether ADDRESS may still hold what it held at the fork. MATCH then tells until when, and whether
 * that is certain only for pinned code.
 */
static bool may_be_inherited(const struct process_names *names, uint64_t address, uint64_t time,
                             struct code_match *match)
{
    struct code_source *journal = journal_of(names);
    *match = (struct code_match){.until = FOREVER};
    /* Only an agent would have told of changes since the fork; a heap is read afresh. */
    if (!elder_of(names) || (names->heap && !has_journal_in_line(elder_of(names))))
        return false;
    if (journal && journal->parent_key)
        return ask(names, journal, address, time, match) == CODE_NONE;
    if (journal) {
        /* The child has told anew of all its code. */
        match->until = journal->started ?: FOREVER;
        return !journal->started || (names->context->options.is_monotonic && time < match->until);
    }
    /* Its agent has stopped, or wrote a journal that we do not have. */
    vector_each (lost, &names->files.journals) {
        if (lost->generation || names->map)
            continue;
        match->is_adrift |= lost->time <= time;
        match->until = lost->time > time ? MIN(match->until, lost->time) : match->until;
    }
    return true;
}

static uint64_t time_of_fork(const struct process_names *names)
{
    const struct code_source *journal = journal_of(names);
    if (names->parent)
        return names->began;
    return journal && journal->parent_key ? journal->parent_time : ANY_TIME;
}

static enum code_answer ask_line(struct process_names *names, uint64_t address, uint64_t time,
                                 bool is_in_module, struct code_match *match)
{
    process_names_open(names);
    names->context->has_used_given |= given_for(names) != NULL;
    enum code_answer answer = ask_own_sources(names, address, time, is_in_module, match);
    struct code_match terms;
    if (answer == CODE_FOUND || !may_be_inherited(names, address, time, &terms))
        return answer;
    uint64_t until = MIN(match->until, terms.until);
    enum code_answer inherited =
        ask_line(elder_of(names), address, time_of_fork(names), is_in_module, match);
    if (inherited == CODE_FOUND && terms.is_adrift && !match->is_pinned)
        inherited = CODE_UNCERTAIN;
    match->until = until;
    return inherited == CODE_NONE ? answer : inherited;
}

/* To open a heap takes milliseconds, which a short process with an agent is spared. */
static void open_heap_beside_agent(struct process_names *names, bool is_urgent)
{
    if (may_open_heap(names) && !names->has_ended && names->lisp && names->lisp->heap &&
        (is_urgent || ++names->heap_questions >= QUESTIONS_BEFORE_HEAP))
        open_heap(names);
}

/* Beside an agent, the heap comes last: a forked child's inherited code is not read again. */
enum code_answer process_names_find(struct process_names *names, uint64_t address, uint64_t time,
                                    bool is_in_module, struct code_match *match)
{
    enum code_answer answer = ask_line(names, address, time, is_in_module, match);
    if (answer == CODE_FOUND || is_in_module || wants_heap(names) || given_for(names))
        return answer;
    open_heap_beside_agent(names, false);
    struct code_match in_heap;
    if (ask(names, names->heap, address, time, &in_heap) == CODE_FOUND) {
        in_heap.until = MIN(in_heap.until, match->until);
        *match = in_heap;
        return CODE_FOUND;
    }
    match->until = may_open_heap(names) && names->lisp && names->lisp->heap
                       ? 0
                       : MIN(match->until, in_heap.until);
    return answer;
}

bool process_names_refresh(struct process_names *names)
{
    /* A heap that names code only by its epochs must be watched from before the first sample. */
    bool is_urgent = names->lisp && names->lisp->prefers_heap && !names->parent;
    if (!names->is_wanted && !names->jitdump && !is_urgent)
        return false;
    bool has_changed = names->has_new_jitdump;
    process_names_open(names);
    bool had_agent = has_agent(names);
    EACH_SOURCE (source, names)
        if (source->methods->refresh && (source != names->map || !names->journal))
            has_changed |= source->methods->refresh(source);
    if (had_agent != has_agent(names) || clock_now() >= names->next_search)
        has_changed |= search(names) || had_agent != has_agent(names);
    return has_changed;
}

static void note_readings(struct process_names *names, struct code_source *source, bool is_wanted)
{
    if (is_wanted && source->readings.count && names->collections_source != source) {
        /* Each source has totals of its own. A runtime's are 0 when its program starts. */
        bool counts_from_start = source == names->heap && names->began && !names->parent &&
                                 !names->collections_source && !names->jitdump;
        collection_log_deinit(&names->collections);
        names->collections.has_reading = counts_from_start;
        names->collections_source = source;
    }
    for (size_t i = 0; is_wanted && i < source->readings.count; i++)
        collection_log_note(&names->collections, &source->readings.items[i],
                            &names->context->collections);
    vector_deinit(&source->readings);
}

/* An agent misses no collection, and has the exact time of each. */
void process_names_note_collections(struct process_names *names)
{
    struct code_source *journal = names->journal;
    bool is_live = names->context->options.is_live;
    if (journal)
        note_readings(names, journal, is_live);
    bool is_told = journal && names->collections_source == journal && !journal->has_stopped;
    if (names->heap)
        note_readings(names, names->heap, !is_told);
    if (names->has_ended && names->collections_source == names->heap)
        collection_log_end(&names->collections, &names->context->collections);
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
    if (names->journal)
        destroy_source(TAKE(names->map));
    EACH_SOURCE (source, names)
        if (source->methods->forget)
            source->methods->forget(source, time);
}

int32_t process_names_inner_tid(const struct process_names *names, int32_t tid)
{
    if (!names->is_wanted || names->files.owner.inner_pid == names->pid)
        return tid;
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(tid, &status);
    return gone ? 0 : status.inner_pid;
}

uint64_t process_names_thread_block(struct process_names *names, int32_t tid)
{
    open_heap_beside_agent(names, true);
    return names->heap ? names->heap->methods->thread_block(names->heap,
                                                            process_names_inner_tid(names, tid))
                       : 0;
}

void process_names_open_heap(struct process_names *names)
{
    open_heap_beside_agent(names, true);
}

void process_names_identify_futex(struct process_names *names, uint64_t address, struct wait *wait)
{
    process_names_open_heap(names);
    if (names->heap)
        names->heap->methods->identify_futex(names->heap, address, wait);
}

bool process_names_read_facts(struct process_names *names, const word_list *words,
                              struct thread_facts *facts)
{
    return !names->heap || names->heap->methods->read_facts(names->heap, words, facts);
}

static struct thread_name ask_thread(struct code_source *source, int32_t tid, uint64_t time)
{
    return source && source->methods->thread_name ? source->methods->thread_name(source, tid, time)
                                                  : (struct thread_name){.until = FOREVER};
}

/* A journal has the name that a thread started with. Only the heap shows that it has changed. */
struct thread_name process_names_thread(struct process_names *names, int32_t tid, uint64_t time)
{
    open_heap_beside_agent(names, tid != names->pid);
    tid = process_names_inner_tid(names, tid);
    struct thread_name name = ask_thread(names->heap, tid, time);
    if (!names->context->options.is_monotonic)
        time = ANY_TIME;
    struct thread_name first = ask_thread(journal_of(names), tid, time);
    /* What the heap last saw may be an earlier thread with that ID. */
    bool is_stale = name.started && first.started > name.started;
    return (name.text && !is_stale) || name.is_in_doubt ? name : first;
}

const char *process_names_implementation(const struct process_names *names)
{
    if (given_for(names))
        return given_for(names)->implementation;
    EACH_SOURCE (source, names)
        if (source->implementation)
            return source->implementation;
    return elder_of(names) ? process_names_implementation(elder_of(names)) : NULL;
}

const struct lisp *process_names_lisp(struct process_names *names)
{
    process_names_open(names);
    const char *implementation = names->lisp ? NULL : process_names_implementation(names);
    if (implementation)
        names->lisp = lisp_of_implementation(names->context->options.lisps, implementation);
    return names->lisp;
}

const struct interpreter *process_names_interpreter(const struct process_names *names)
{
    const struct code_source *source = journal_of(names);
    if (source && source->interpreter)
        return source->interpreter;
    return elder_of(names) ? process_names_interpreter(elder_of(names)) : NULL;
}

uint64_t process_names_agent_started(const struct process_names *names)
{
    return names->journal && names->journal->implementation ? names->journal->started : 0;
}

bool process_names_need_parent(const struct process_names *names)
{
    return !heap_in_use(names) &&
           (!process_names_agent_started(names) || names->journal->parent_key);
}

bool process_names_exist(const struct process_names *names)
{
    return journal_of(names) || names->map || names->heap || names->files.error ||
           (elder_of(names) && process_names_exist(elder_of(names)));
}

void process_names_warn(const struct process_names *names, bool has_unnamed_code)
{
    struct string_set *warnings = &names->context->warnings;
    if (names->ancestor && !names->heap)
        process_names_warn(names->ancestor, has_unnamed_code);
    if (names->journal) {
        string_set_intern(warnings, names->journal->warning);
        return;
    }
    if (has_agent(names))
        return;
    EACH_SOURCE (source, names)
        string_set_intern(warnings, source->warning);
    /* The shell that became a Lisp has the same ID, and no need of its map. */
    if (names->files.error && (has_unnamed_code || names->jitdump))
        string_set_intern(warnings, names->files.error->message);
    if (names->heap_error && !names->map && (has_unnamed_code || !names->has_ended))
        string_set_intern(warnings, names->heap_error->message);
}
