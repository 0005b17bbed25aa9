/* docs/internals/heap-reader.md gives the argument for each case in which this answers CODE_FOUND.
 */
#include "symbols/heap/source.h"

#include "symbols/heap/tenancies.h"
#include "symbols/sbcl/threads.h"
#include "symbols/heap/watch.h"

enum { LOOKS = 2, KEPT_BYTES = 512 << 10, KEPT_THREAD_NAMES = 256, THREAD_SCAN_SHARE = 50 };
#define LONGEST_WAIT (250 * MILLISECOND)
#define THREAD_NAME_LIFE (100 * MILLISECOND)

struct sbcl_heap {
    struct code_source source;
    struct heap_watch watch;
    uint64_t waiting_since; /* for a collection to end; 0 if the heap can be read */

    struct contents_store store;
    struct word_map contents_by_serial;
    struct tenancy_table tenancies;

    struct string_set thread_strings;
    struct word_map thread_names;
    uint64_t threads_read, next_thread_scan;
};

static struct sbcl_heap *heap_of(const struct code_source *source)
{
    return (struct sbcl_heap *)source;
}

/* Returns 0 if BLOB's contents cannot be shared. Those of all funcallable instances are alike. */
static uint64_t contents_key(const struct code_blob *blob)
{
    return blob->serial || !blob->text_offset ? blob->size << 32 | blob->serial : 0;
}

enum look { LOOK_FOUND, LOOK_EMPTY, LOOK_FAILED };

/* Finds the present owner of ADDRESS, and records since when it has been that. */
static enum look look_once(struct sbcl_heap *heap, uint64_t address)
{
    struct sbcl_image *image = &heap->watch.image;
    bool is_quiet = watch_begin(&heap->watch);
    struct tenancy tenancy = {.last = LAST_EPOCH};
    if (heap->watch.has_ended)
        return LOOK_FAILED;
    if (!spaces_find(image, address, &tenancy.blob))
        return sbcl_is_sound(image) && watch_confirm(&heap->watch) ? LOOK_EMPTY : LOOK_FAILED;
    bool is_permanent = blob_is_permanent(&tenancy.blob);
    if (!is_quiet && !is_permanent)
        return LOOK_FAILED;

    uint64_t key = contents_key(&tenancy.blob);
    tenancy.contents = word_map_pointer(&heap->contents_by_serial, key);
    if (!tenancy.contents)
        tenancy.contents = contents_read(image, &tenancy.blob, WITH_SOURCE_AND_BYTES, &heap->store);
    bool may_have_moved = !is_permanent || image->has_read_movable;
    bool stood_still = watch_confirm(&heap->watch);
    if (!tenancy.contents || heap->watch.has_ended || (may_have_moved && !stood_still))
        return LOOK_FAILED;

    if (key && !is_permanent)
        word_map_put(&heap->contents_by_serial, key)->pointer = (void *)tenancy.contents;
    if (!is_permanent) {
        tenancy.first = epochs_owned_since(&heap->watch.history, &tenancy.blob);
        tenancy.last = epochs_latest(&heap->watch.history)->epoch;
    }
    tenancies_add(&heap->tenancies, &tenancy);
    return LOOK_FOUND;
}

static const struct tenancy *present_owner(const struct sbcl_heap *heap, uint64_t address)
{
    uint64_t epoch = epochs_latest(&heap->watch.history)->epoch;
    return tenancies_find(&heap->tenancies, address, epoch, epoch);
}

static enum look look(struct sbcl_heap *heap, uint64_t address)
{
    enum look outcome = present_owner(heap, address) ? LOOK_FOUND : LOOK_FAILED;
    for (int i = 0; i < LOOKS && outcome == LOOK_FAILED; i++)
        outcome = look_once(heap, address);
    return outcome;
}

/* Whether nothing can have run at ADDRESS in the last epoch of SPAN, by the time of the sample. */
static bool was_vacant(const struct sbcl_heap *heap, uint64_t address, enum look outcome,
                       const struct epoch_span *span)
{
    if (span->last != epochs_latest(&heap->watch.history)->epoch || outcome == LOOK_FAILED)
        return false;
    const struct tenancy *owner = present_owner(heap, address);
    return !owner || (span->next_serial && owner->blob.serial >= span->next_serial);
}

static enum code_answer answer_from(const struct sbcl_heap *heap, const struct tenancy *tenancy,
                                    uint64_t address, struct code_match *match)
{
    const struct period *latest = epochs_latest(&heap->watch.history);
    if (tenancy->last >= latest->epoch - latest->state.is_collecting)
        match->until = tenancy->last == LAST_EPOCH ? FOREVER : latest->to;
    const struct blob_range *range =
        contents_find(tenancy->contents, address - tenancy->blob.start);
    if (!range)
        return CODE_NONE;
    match->function = &range->function;
    match->start = tenancy->blob.start + range->offset;
    return CODE_FOUND;
}

static enum code_answer find_in_image(struct sbcl_heap *heap, uint64_t address, uint64_t time,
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

    tenancies_prolong(&heap->tenancies, address, &heap->watch.history);
    enum look outcome = look(heap, address);
    tenancy = tenancies_find(&heap->tenancies, address, span.first, span.last);
    if (!tenancy && was_vacant(heap, address, outcome, &span)) {
        if (span.first >= span.last)
            return CODE_NONE;
        tenancy = tenancies_find(&heap->tenancies, address, span.first, span.last - 1);
    }
    return tenancy ? answer_from(heap, tenancy, address, match) : CODE_UNCERTAIN;
}

static enum code_answer heap_find(struct code_source *source, uint64_t address, uint64_t time,
                                  struct code_match *match)
{
    struct sbcl_heap *heap = heap_of(source);
    *match = (struct code_match){0};
    if (!spaces_hold(&heap->watch.image, address)) {
        match->until = FOREVER;
        return CODE_NONE;
    }
    return watch_is_loaded(&heap->watch) ? find_in_image(heap, address, time, match)
                                         : CODE_UNCERTAIN;
}

static bool should_wait(const struct heap_watch *watch)
{
    if (!watch_is_loaded(watch))
        return watch_awaits_pause(watch);
    return !watch->has_ended && epochs_latest(&watch->history)->state.is_collecting;
}

static bool heap_refresh(struct code_source *source)
{
    struct sbcl_heap *heap = heap_of(source);
    const struct sbcl_image *image = &heap->watch.image;
    uint64_t spaces_before = image->dynamic_space.size;
    watch_update(&heap->watch);
    if (!should_wait(&heap->watch))
        heap->waiting_since = 0;
    else if (!heap->waiting_since)
        heap->waiting_since = clock_now();
    source->implementation = image->implementation ? image->implementation : "SBCL";
    source->warning = heap->watch.problem;
    return image->dynamic_space.size != spaces_before;
}

/* New code cannot be read during a collection, and most collections are short. */
static uint64_t heap_horizon(const struct code_source *source)
{
    uint64_t since = heap_of(source)->waiting_since;
    return since && clock_now() - since < LONGEST_WAIT ? 0 : FOREVER;
}

static void forget_code(struct sbcl_heap *heap)
{
    tenancies_deinit(&heap->tenancies);
    word_map_deinit(&heap->contents_by_serial);
    contents_store_deinit(&heap->store);
}

static void forget_threads(struct sbcl_heap *heap)
{
    word_map_deinit(&heap->thread_names);
    string_set_deinit(&heap->thread_strings);
}

/* All can be read again, so this keeps everything until there is much, and then nothing. */
static void heap_forget(struct code_source *source, uint64_t time)
{
    (void)time;
    struct sbcl_heap *heap = heap_of(source);
    if (heap->store.bytes > KEPT_BYTES)
        forget_code(heap);
    if (heap->thread_strings.strings.count > KEPT_THREAD_NAMES)
        forget_threads(heap);
}

/* Takes at most a fixed share of the time, however many threads there are. */
static void scan_threads(struct sbcl_heap *heap)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (clock_now() < heap->next_thread_scan || !watch_begin(&heap->watch))
        return;
    struct word_map names = {0};
    threads_read_names(&heap->watch.image, &heap->thread_strings, &names);
    if (watch_confirm(&heap->watch)) {
        word_map_each (entry, &names)
            *word_map_put(&heap->thread_names, entry->key) = entry->value;
        heap->threads_read = clock_now();
    }
    word_map_deinit(&names);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    heap->next_thread_scan = clock_now() + cost * THREAD_SCAN_SHARE;
}

static const char *heap_thread_name(struct code_source *source, int32_t tid)
{
    struct sbcl_heap *heap = heap_of(source);
    bool is_fresh = word_map_find(&heap->thread_names, (uint32_t)tid) &&
                    clock_now() - heap->threads_read < THREAD_NAME_LIFE;
    if (!is_fresh && watch_is_loaded(&heap->watch))
        scan_threads(heap);
    return word_map_pointer(&heap->thread_names, (uint32_t)tid);
}

static void heap_destroy(struct code_source *source)
{
    struct sbcl_heap *heap = heap_of(source);
    forget_code(heap);
    forget_threads(heap);
    watch_deinit(&heap->watch);
    free(heap);
}

static const struct code_source_methods methods = {
    .find = heap_find,
    .refresh = heap_refresh,
    .horizon = heap_horizon,
    .forget = heap_forget,
    .thread_name = heap_thread_name,
    .destroy = heap_destroy,
};

struct code_source *sbcl_heap_create(const struct sbcl_runtime *runtime)
{
    struct sbcl_heap *heap = allocate(1, sizeof *heap);
    heap->source.methods = &methods;
    watch_init(&heap->watch, runtime);
    heap_refresh(&heap->source);
    return &heap->source;
}

struct error *sbcl_heap_open(pid_t pid, struct code_source **source)
{
    struct sbcl_runtime runtime;
    bool is_sbcl;
    *source = NULL;
    TRY(sbcl_runtime_open(pid, &runtime, &is_sbcl));
    if (is_sbcl)
        *source = sbcl_heap_create(&runtime);
    return NULL;
}
