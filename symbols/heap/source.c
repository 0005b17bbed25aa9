/* docs/internals/heap-reader.md gives the argument for each case in which this answers CODE_FOUND.
 */
#include "symbols/heap/source.h"

#include "symbols/heap/collection_watch.h"
#include "symbols/heap/tenancies.h"
#include "symbols/heap/thread_names.h"
#include "symbols/heap/watch.h"

#include <string.h>

enum {
    LOOKS = 2,
    CLOSE_LOOKS = 8,
    KEPT_BYTES = 512 << 10,
    KEPT_THREAD_NAMES = 256,
    THREAD_SCAN_SHARE = 50
};
/* For a collection to end. Where it moves the code on the stacks, no caller is known until then. */
#define LONGEST_WAIT (250 * MILLISECOND)
#define LONGEST_MIXED_WAIT (2 * SECOND)
#define BLOCK_LIFE (4 * MILLISECOND) /* so that one round of sleepers shares a scan */

/* How long it is between two observations, and for how long a calm must last to double that. */
struct pace {
    uint64_t first, shortest, longest, calm;
};

static const struct pace close_pace = {MILLISECOND / 4, MILLISECOND / 8, 4 * MILLISECOND,
                                       250 * MILLISECOND};
static const struct pace usual_pace = {16 * MILLISECOND, MILLISECOND, 16 * MILLISECOND, 2 * SECOND};

struct heap_source {
    struct code_source source;
    struct heap_watch watch;
    struct collection_watch collections;
    uint64_t waiting_since; /* for a collection to end; 0 if the heap can be read */
    const struct pace *pace;
    uint64_t interval, adapted;
    bool was_late; /* a collection has left a sample in doubt since then */

    struct contents_store store;
    struct word_map contents_by_likeness;
    struct tenancy_table tenancies;
    struct word_map misses; /* since the last refresh: when an address was searched in vain */

    struct thread_names thread_names;
    uint64_t next_thread_scan;
    struct word_map thread_blocks;
    uint64_t blocks_read;
};

static struct heap_source *heap_of(const struct code_source *source)
{
    return (struct heap_source *)source;
}

enum look { LOOK_FOUND, LOOK_EMPTY, LOOK_FAILED };

/* Finds the present owner of ADDRESS, and notes since when it has been that. */
static enum look look_once(struct heap_source *heap, uint64_t address)
{
    struct heap_watch *watch = &heap->watch;
    struct lisp_image *image = watch->image;
    bool is_quiet = watch_begin(watch);
    struct tenancy tenancy = {.last = LAST_EPOCH};
    if (watch->has_ended)
        return LOOK_FAILED;
    if (!watch->reader->find(image, address, &tenancy.blob))
        return !image->memory.failed && watch_confirm(watch) ? LOOK_EMPTY : LOOK_FAILED;
    bool is_permanent = tenancy.blob.is_permanent;
    if (!is_quiet && !is_permanent)
        return LOOK_FAILED;

    uint64_t key = tenancy.blob.likeness;
    tenancy.contents = word_map_pointer(&heap->contents_by_likeness, key);
    if (!tenancy.contents)
        tenancy.contents =
            watch->reader->read(image, &tenancy.blob, WITH_SOURCE_AND_BYTES, &heap->store);
    bool may_have_moved = !is_permanent || image->has_read_movable;
    bool stood_still = watch_confirm(watch);
    if (!tenancy.contents && stood_still && watch->reader->misfit_warning)
        heap->source.warning = watch->reader->misfit_warning;
    if (!tenancy.contents || watch->has_ended || (may_have_moved && !stood_still))
        return LOOK_FAILED;

    if (key && !is_permanent)
        word_map_put(&heap->contents_by_likeness, key)->pointer = (void *)tenancy.contents;
    if (!is_permanent) {
        tenancy.first = watch->history.rules->owned_since(&watch->history, &tenancy.blob);
        tenancy.last = epochs_latest(&watch->history)->epoch;
    }
    tenancies_add(&heap->tenancies, &tenancy);
    return LOOK_FOUND;
}

static const struct tenancy *present_owner(const struct heap_source *heap, uint64_t address)
{
    uint64_t epoch = epochs_latest(&heap->watch.history)->epoch;
    return tenancies_find(&heap->tenancies, address, epoch, epoch);
}

/* Tries again for as long as it is short collections that get in the way. */
static enum look look_patiently(struct heap_source *heap, uint64_t address, bool *was_undisturbed)
{
    const struct epoch_history *history = &heap->watch.history;
    for (int looks = heap->watch.reader->needs_close_watch ? CLOSE_LOOKS : LOOKS;;) {
        uint64_t epoch = epochs_latest(history)->epoch;
        bool was_quiet = !epochs_latest(history)->state.is_collecting;
        enum look outcome = look_once(heap, address);
        *was_undisturbed = was_quiet && epochs_latest(history)->epoch == epoch;
        if (outcome != LOOK_FAILED || *was_undisturbed || !--looks)
            return outcome;
        watch_sit_out(&heap->watch);
        if (epochs_latest(history)->epoch == epoch && epochs_latest(history)->state.is_collecting)
            return outcome;
    }
}

/* A search that finds nothing is the most costly, and late samples ask for the same again. */
static enum look look(struct heap_source *heap, uint64_t address, uint64_t time)
{
    tenancies_prolong(&heap->tenancies, address, &heap->watch.history);
    if (present_owner(heap, address))
        return LOOK_FOUND;
    const union word *missed = word_map_find(&heap->misses, address);
    if (missed && time < missed->number)
        return LOOK_FAILED;
    uint64_t began = clock_now();
    bool was_undisturbed;
    enum look outcome = look_patiently(heap, address, &was_undisturbed);
    if (outcome != LOOK_FOUND && was_undisturbed && heap->watch.reader->needs_close_watch)
        word_map_put(&heap->misses, address)->number = began;
    tenancies_prolong(&heap->tenancies, address, &heap->watch.history);
    return outcome;
}

/* Whether nothing can have run at ADDRESS in the last epoch of SPAN, by the time of the sample. */
static bool was_vacant(const struct heap_source *heap, uint64_t address, enum look outcome,
                       const struct epoch_span *span)
{
    if (span->last != epochs_latest(&heap->watch.history)->epoch || outcome == LOOK_FAILED)
        return false;
    const struct tenancy *owner = present_owner(heap, address);
    return !owner || (span->next_serial && owner->blob.serial >= span->next_serial);
}

static enum code_answer answer_from(const struct heap_source *heap, const struct tenancy *tenancy,
                                    uint64_t address, struct code_match *match)
{
    const struct period *latest = epochs_latest(&heap->watch.history);
    if (tenancy->last >= epochs_reached(&heap->watch.history, latest))
        match->until = tenancy->last == LAST_EPOCH ? FOREVER : latest->to;
    const struct blob_range *range =
        contents_find(tenancy->contents, address - tenancy->blob.start);
    if (!range)
        return CODE_NONE;
    match->function = &range->function;
    match->start = tenancy->blob.start + range->offset;
    return CODE_FOUND;
}

static enum code_answer find_in_image(struct heap_source *heap, uint64_t address, uint64_t time,
                                      struct code_match *match)
{
    struct epoch_span span = {0, LAST_EPOCH};
    if (!epochs_at(&heap->watch.history, time, &span) && time != ANY_TIME) {
        watch_update(&heap->watch);
        epochs_at(&heap->watch.history, time, &span);
    }
    const struct tenancy *tenancy =
        tenancies_find(&heap->tenancies, address, span.first, span.last);
    if (tenancy)
        return answer_from(heap, tenancy, address, match);

    enum look outcome = look(heap, address, time);
    tenancy = tenancies_find(&heap->tenancies, address, span.first, span.last);
    if (!tenancy && was_vacant(heap, address, outcome, &span)) {
        if (span.first >= span.last)
            return CODE_NONE;
        tenancy = tenancies_find(&heap->tenancies, address, span.first, span.last - 1);
    }
    if (tenancy)
        return answer_from(heap, tenancy, address, match);
    heap->was_late |= span.first != epochs_latest(&heap->watch.history)->epoch;
    return CODE_UNCERTAIN;
}

static bool is_in_image(const struct lisp_image *image, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(image->spaces); i++)
        if (range_holds(image->spaces[i], address))
            return true;
    return false;
}

static enum code_answer heap_find(struct code_source *source, uint64_t address, uint64_t time,
                                  struct code_match *match)
{
    struct heap_source *heap = heap_of(source);
    *match = (struct code_match){0};
    if (!is_in_image(heap->watch.image, address)) {
        match->until = FOREVER;
        return CODE_NONE;
    }
    return heap->watch.is_loaded && !heap->watch.is_void ? find_in_image(heap, address, time, match)
                                                         : CODE_UNCERTAIN;
}

static bool should_wait(const struct heap_watch *watch)
{
    if (!watch->is_loaded)
        return watch_awaits_pause(watch);
    return !watch->has_ended && epochs_latest(&watch->history)->state.is_collecting;
}

/*
 * A sample between two observations with a collection between them may be in doubt. The interval
 * shrinks whenever one was, and doubles in each calm stretch.
 */
static void adapt_interval(struct heap_source *heap)
{
    uint64_t now = clock_now();
    if (heap->was_late)
        heap->interval = MAX(heap->interval / 4, heap->pace->shortest);
    else if (now - heap->adapted >= heap->pace->calm)
        heap->interval = MIN(heap->interval * 2, heap->pace->longest);
    else
        return;
    heap->adapted = now;
    heap->was_late = false;
}

static bool heap_refresh(struct code_source *source)
{
    struct heap_source *heap = heap_of(source);
    struct heap_watch *watch = &heap->watch;
    struct address_range spaces[COUNT_OF(watch->image->spaces)];
    memcpy(spaces, watch->image->spaces, sizeof spaces);
    word_map_deinit(&heap->misses);
    watch_update(watch);
    collection_watch_update(&heap->collections, watch, &source->readings);
    if (!should_wait(watch))
        heap->waiting_since = 0;
    else if (!heap->waiting_since)
        heap->waiting_since = clock_now();
    adapt_interval(heap);
    source->implementation = watch->image->implementation ?: watch->reader->name;
    if (watch->problem || source->warning != watch->reader->misfit_warning)
        source->warning = watch->problem;
    return memcmp(spaces, watch->image->spaces, sizeof spaces) != 0 || watch->is_void;
}

/* New code cannot be read during a collection, and most collections are short. */
static uint64_t heap_horizon(const struct code_source *source)
{
    const struct heap_source *heap = heap_of(source);
    uint64_t longest = heap->watch.reader->rules->pins_stacks ? LONGEST_WAIT : LONGEST_MIXED_WAIT;
    return heap->waiting_since && clock_now() - heap->waiting_since < longest ? 0 : FOREVER;
}

static uint64_t heap_patience(const struct code_source *source)
{
    const struct heap_source *heap = heap_of(source);
    bool is_close = heap->watch.reader->needs_close_watch || heap->interval < heap->pace->longest;
    uint64_t patience = collection_watch_patience(&heap->collections, &heap->watch);
    return is_close && !heap->watch.has_ended ? MIN(heap->interval, patience) : patience;
}

static void forget_code(struct heap_source *heap)
{
    tenancies_deinit(&heap->tenancies);
    word_map_deinit(&heap->contents_by_likeness);
    contents_store_deinit(&heap->store);
}

/* All can be read again, so this keeps everything until there is much, and then nothing. */
static void heap_forget(struct code_source *source, uint64_t time)
{
    (void)time;
    struct heap_source *heap = heap_of(source);
    if (heap->store.bytes > KEPT_BYTES)
        forget_code(heap);
    if (MAX(heap->thread_names.strings.strings.count, heap->thread_names.threads.count) >
        KEPT_THREAD_NAMES)
        thread_names_deinit(&heap->thread_names);
}

static bool read_thread_names(struct heap_source *heap)
{
    CLEANUP(word_map_deinit) struct word_map names = {0};
    uint64_t now = clock_now();
    heap->watch.reader->read_thread_names(heap->watch.image, &heap->thread_names.strings, &names);
    bool is_whole = !heap->watch.image->memory.failed;
    if (!watch_confirm(&heap->watch))
        return false;
    word_map_each (entry, &names)
        thread_names_observe(&heap->thread_names, (int32_t)entry->key, entry->value.pointer, now);
    if (is_whole)
        thread_names_end_look(&heap->thread_names, now);
    return true;
}

/* Takes at most a fixed share of the time, however many threads there are. */
static void scan_threads(struct heap_source *heap)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (clock_now() < heap->next_thread_scan || !watch_begin(&heap->watch))
        return;
    /* The first try fails if there has been a collection since the last observation. */
    if (!read_thread_names(heap) && watch_begin(&heap->watch))
        read_thread_names(heap);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    heap->next_thread_scan = clock_now() + cost * THREAD_SCAN_SHARE;
}

static struct thread_name heap_thread_name(struct code_source *source, int32_t tid, uint64_t time)
{
    struct heap_source *heap = heap_of(source);
    if (heap->watch.is_loaded && !thread_names_cover(&heap->thread_names, tid, time))
        scan_threads(heap);
    return thread_names_find(&heap->thread_names, tid, time);
}

static uint64_t heap_thread_block(struct code_source *source, int32_t tid)
{
    struct heap_watch *watch = &heap_of(source)->watch;
    struct word_map *blocks = &heap_of(source)->thread_blocks;
    if (!watch->is_loaded || !watch->reader->read_thread_blocks)
        return 0;
    uint64_t now = clock_now();
    if (now - heap_of(source)->blocks_read >= BLOCK_LIFE) {
        heap_of(source)->blocks_read = now;
        word_map_deinit(blocks);
        watch_begin(watch);
        watch->reader->read_thread_blocks(watch->image, blocks);
    }
    const union word *block = word_map_find(blocks, (uint32_t)tid);
    return block ? block->number : 0;
}

/* The first try fails if there has been a collection since the last observation. */
static void heap_identify_futex(struct code_source *source, uint64_t address, struct wait *wait)
{
    struct heap_watch *watch = &heap_of(source)->watch;
    if (!watch->is_loaded || !watch->reader->read_wait || !is_in_image(watch->image, address))
        return;
    for (int look = 0; look < LOOKS && watch_begin(watch); look++) {
        struct wait found = *wait;
        watch->reader->read_wait(watch->image, address, &found);
        if (watch_confirm(watch)) {
            *wait = found;
            return;
        }
    }
}

/* The search may outlast the pause between two collections, so each find is then read again. */
static bool read_held(struct code_source *source, const word_list *words, wait_vector *held)
{
    struct heap_watch *watch = &heap_of(source)->watch;
    AUTO_VECTOR wait_vector finds = {0};
    if (!watch_begin(watch))
        return false;
    watch->reader->read_held_locks(watch->image, words, &finds);
    bool is_whole = watch_confirm(watch);
    vector_each (find, &finds) {
        if (!is_whole) {
            *find = (struct wait){.futex = find->futex};
            watch_sit_out(watch);
            heap_identify_futex(source, find->futex, find);
        }
        if (find->owner)
            vector_push(held, *find);
    }
    return true;
}

static bool read_conditions(struct heap_watch *watch, struct word_map *conditions)
{
    if (!watch_begin(watch))
        return false;
    watch->reader->read_conditions(watch->image, conditions);
    if (watch_confirm(watch))
        return true;
    word_map_deinit_owned(conditions);
    return false;
}

static bool heap_read_facts(struct code_source *source, const word_list *words,
                            struct thread_facts *facts)
{
    struct heap_watch *watch = &heap_of(source)->watch;
    if (!watch->reader->read_held_locks)
        return true;
    if (!watch->is_loaded)
        return false;
    watch_update(watch);
    facts->has_conditions = facts->has_conditions || read_conditions(watch, &facts->conditions);
    facts->has_held = facts->has_held || read_held(source, words, &facts->held);
    return facts->has_conditions && facts->has_held;
}

static void heap_destroy(struct code_source *source)
{
    struct heap_source *heap = heap_of(source);
    forget_code(heap);
    thread_names_deinit(&heap->thread_names);
    word_map_deinit(&heap->thread_blocks);
    word_map_deinit(&heap->misses);
    watch_deinit(&heap->watch);
    vector_deinit(&source->readings);
    free(heap);
}

static const struct code_source_methods methods = {
    .find = heap_find,
    .refresh = heap_refresh,
    .horizon = heap_horizon,
    .patience = heap_patience,
    .forget = heap_forget,
    .thread_name = heap_thread_name,
    .thread_block = heap_thread_block,
    .identify_futex = heap_identify_futex,
    .read_facts = heap_read_facts,
    .destroy = heap_destroy,
};

struct code_source *heap_source_create(const struct heap_reader *reader,
                                       const struct lisp_runtime *runtime)
{
    struct heap_source *heap = allocate(1, sizeof *heap);
    heap->source.methods = &methods;
    heap->pace = reader->needs_close_watch ? &close_pace : &usual_pace;
    heap->interval = heap->pace->first;
    heap->adapted = clock_now();
    watch_init(&heap->watch, reader, runtime);
    heap_refresh(&heap->source);
    /* To tell what later collections spare takes one observation from outside any. */
    watch_sit_out(&heap->watch);
    return &heap->source;
}
