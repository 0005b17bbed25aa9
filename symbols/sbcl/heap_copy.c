/*
 * Copying a large heap takes longer than a busy program leaves between two collections. But most
 * collections move only the young generations, so the copy is made in rounds, and each round keeps
 * the pages of the earlier ones that are still good: those that have not been collected since, and
 * that point into no generation that has. The first round that no collection disturbs is the last.
 *
 * The program allocates meanwhile, and a root that points to an object that we lack would lose all
 * that lies behind it. So a round takes the old pages and the threads first, then the young pages,
 * and then, a few times, what has been allocated since.
 */
#include "symbols/sbcl/heap_copy.h"

#include "symbols/sbcl/dynamic_space.h"
#include "symbols/sbcl/generations.h"
#include "symbols/sbcl/objects.h"
#include "util/clock.h"
#include "util/process.h"

#include <string.h>

enum {
    CATCH_UPS = 4,
    ENTRIES_PER_READ = 4096,
    PAGES_PER_REPORT = 512,
    REGION_WORDS = 64, /* of a thread, among which its regions are */
    MAX_OUTER_SPACE = 1 << 30,
    UNBOXED_PAGE = 1,
    LARGE_OBJECT_FLAG = 16,
    NOT_COLLECTED = -1,
    NOT_CLASSIFIED = UINT8_MAX,
};

/* Objects are numbered in 32 bits. */
#define MAX_DYNAMIC_SPACE (UINT64_C(60) << 30)
#define POLL (MILLISECOND / 20)
#define LONGEST_LULL (250 * MILLISECOND)
#define LONGEST_COLLECTION (60 * SECOND)

struct copier {
    struct heap_watch *watch;
    const struct sbcl_image *image;
    const struct census_options *options;
    struct heap_copy *copy;
    size_t space_areas;           /* of the mirror; the rest are taken anew in each round */
    struct collector_state state; /* of which the pages' entries are */
    object_vector table;          /* the page table, as last read */
    const struct freeze *freeze;  /* NULL while the process runs */
};

static const enum sbcl_variable outer_bounds[SPACE_DYNAMIC][2] = {
    [SPACE_READ_ONLY] = {VARIABLE_READ_ONLY_START, VARIABLE_READ_ONLY_END},
    [SPACE_FIXED] = {VARIABLE_FIXED_START, VARIABLE_FIXED_END},
    [SPACE_TEXT] = {VARIABLE_TEXT_START, VARIABLE_TEXT_END},
};

static uint64_t variable_now(const struct sbcl_image *image, enum sbcl_variable variable)
{
    uint64_t value;
    runtime_read(&image->base.runtime, variable, &value);
    return value;
}

static struct address_range part_in_use(const struct sbcl_image *image, enum heap_space space)
{
    uint64_t start = variable_now(image, outer_bounds[space][0]);
    uint64_t size = variable_now(image, outer_bounds[space][1]) - start;
    return (struct address_range){start, start && size <= MAX_OUTER_SPACE ? size : 0};
}

static void read_table(const struct sbcl_image *image, object_vector *table)
{
    uint64_t most = MIN(image->dynamic_space.size, MAX_DYNAMIC_SPACE) / image->layout.page_bytes;
    uint64_t count = variable_now(image, VARIABLE_PAGES_USED);
    for (table->count = 0; table->count < MIN(count, most);) {
        size_t part = MIN(MIN(count, most) - table->count, ENTRIES_PER_READ);
        vector_reserve(table, part);
        if (!runtime_copy(&image->base.runtime, image->page_table + table->count * WORD_BYTES,
                          table->items + table->count, part * WORD_BYTES))
            return;
        table->count += part;
    }
}

static uint32_t bytes_used(const struct sbcl_image *image, uint64_t entry)
{
    return MIN(page_entry_of(entry).use * image->layout.page_use_unit, image->layout.page_bytes);
}

/* Of a large vector of numbers or characters, only the first page tells us anything. */
static bool is_only_data(uint64_t word)
{
    struct page_entry entry = page_entry_of(word);
    return entry.type == UNBOXED_PAGE && entry.flags & LARGE_OBJECT_FLAG && entry.back;
}

uint64_t heap_copy_size(const struct sbcl_image *image)
{
    AUTO_VECTOR object_vector table = {0};
    read_table(image, &table);
    uint64_t size = 0;
    vector_each (entry, &table)
        size += is_only_data(*entry) ? 0 : bytes_used(image, *entry);
    for (enum heap_space space = 0; space < SPACE_DYNAMIC; space++)
        size += part_in_use(image, space).size;
    return size;
}

static struct error *reserve_spaces(struct copier *copier)
{
    const struct sbcl_image *image = copier->image;
    struct copied_space *spaces = copier->copy->spaces;
    for (enum heap_space space = 0; space < SPACE_DYNAMIC; space++)
        spaces[space].range = part_in_use(image, space);
    /* These two may grow. The text space comes after the fixed one. */
    struct address_range *fixed = &spaces[SPACE_FIXED].range;
    if (fixed->size && image->text_space.start - fixed->start <= MAX_OUTER_SPACE)
        fixed->size = image->text_space.start - fixed->start;
    spaces[SPACE_TEXT].range.size = MIN(image->text_space.size, MAX_OUTER_SPACE);
    spaces[SPACE_DYNAMIC].range = (struct address_range){
        image->dynamic_space.start, MIN(image->dynamic_space.size, MAX_DYNAMIC_SPACE)};
    for (struct copied_space *space = spaces; space < spaces + HEAP_SPACES; space++) {
        if (space->range.start % OBJECT_ALIGNMENT || image->layout.page_bytes % SMALLEST_PAGE)
            return error_create(ERROR_MALFORMED, "its spaces make no sense");
        space->range.size -= space->range.size % OBJECT_ALIGNMENT;
        if (space->range.size &&
            !(space->bytes = mirror_reserve(&copier->copy->mirror, space->range)))
            return error_create(ERROR_LIMIT, "there is no room for a copy of its heap; raise "
                                             "\"ulimit -v\"");
    }
    copier->space_areas = copier->copy->mirror.areas.count;
    return NULL;
}

static bool observe(struct copier *copier, struct collector_state *state)
{
    enum observation outcome = copier->watch->reader->observe(copier->watch->image, state);
    copier->watch->has_ended |= outcome == OBSERVED_END;
    return outcome == OBSERVED && !state->is_collecting;
}

static bool is_undisturbed(struct copier *copier, const struct collector_state *since)
{
    struct collector_state now;
    return observe(copier, &now) && now.count == since->count;
}

/* A region is its free pointer, its end and its start. The table counts it once it is closed. */
static void find_regions(const uint64_t *words, size_t count, struct address_range space,
                         object_vector *bounds)
{
    for (const uint64_t *at = words; at + 2 < words + count; at++) {
        if (range_holds(space, at[2]) && at[2] < at[0] && at[0] <= at[1] &&
            range_holds(space, at[1] - 1) && (at[0] | at[1] | at[2]) % OBJECT_ALIGNMENT == 0) {
            vector_push(bounds, at[2] - space.start);
            vector_push(bounds, at[0] - space.start);
        }
    }
}

static void read_regions(const struct copier *copier, object_vector *bounds)
{
    const struct lisp_runtime *runtime = &copier->image->base.runtime;
    struct address_range space = copier->copy->spaces[SPACE_DYNAMIC].range;
    struct runtime_variable shared = runtime->variables[VARIABLE_REGIONS];
    uint64_t words[REGION_WORDS] = {0};
    runtime_copy(runtime, shared.address, words, MIN(shared.size, sizeof words));
    find_regions(words, REGION_WORDS, space, bounds);
    CLEANUP(thread_memory_forget) thread_memory_vector threads = {0};
    thread_memory_list(copier->image, &threads);
    vector_each (thread, &threads)
        find_regions(thread->head, REGION_WORDS, space, bounds);
}

/* Notes that the bytes of SPACE from offset START to END are in use. */
static void note_use(struct copied_space *space, uint64_t start, uint64_t end, uint64_t page_bytes)
{
    end = MIN(end, space->range.size) / OBJECT_ALIGNMENT * OBJECT_ALIGNMENT;
    for (uint64_t i = start / page_bytes; i * page_bytes < end && i < space->pages.count; i++)
        space->pages.items[i].used =
            MAX(space->pages.items[i].used, MIN(end - i * page_bytes, page_bytes));
}

static void extend(struct copied_space *space, size_t pages)
{
    while (space->pages.count < pages)
        vector_push(&space->pages, (struct copied_page){0});
}

static uint64_t entry_now(const struct copier *copier, size_t page)
{
    return page < copier->table.count ? copier->table.items[page] : 0;
}

/* The counts of a generation may come back to what they were, but its pages then give it away. */
static int oldest_collected(const struct copier *copier, const struct collector_state *now)
{
    if (now->count == copier->state.count)
        return NOT_COLLECTED;
    int oldest = 0;
    for (int i = 1; i < PSEUDO_STATIC_GENERATION; i++) {
        struct generation_state before = DETAIL(&copier->state)->generations[i];
        struct generation_state after = DETAIL(now)->generations[i];
        if (after.collections != before.collections || after.bytes < before.bytes)
            oldest = i;
    }
    const struct copied_space *space = &copier->copy->spaces[SPACE_DYNAMIC];
    for (size_t i = 0; i < space->pages.count; i++) {
        struct page_entry before = page_entry_of(space->pages.items[i].entry);
        struct page_entry after = page_entry_of(entry_now(copier, i));
        if (before.use && (after.generation != before.generation || after.use < before.use))
            oldest = MAX(oldest, MIN(before.generation, PSEUDO_STATIC_GENERATION - 1));
    }
    return oldest;
}

static int generation_of(const struct copier *copier, const struct copied_space *space,
                         const struct copied_page *page)
{
    return space == &copier->copy->spaces[SPACE_DYNAMIC] ? page_entry_of(page->entry).generation
                                                         : PSEUDO_STATIC_GENERATION;
}

static void discard_stale(struct copier *copier, int collected)
{
    uint64_t page_bytes = copier->image->layout.page_bytes;
    for (struct copied_space *space = copier->copy->spaces;
         space < copier->copy->spaces + HEAP_SPACES; space++) {
        for (size_t i = 0; i < space->pages.count; i++) {
            struct copied_page *page = &space->pages.items[i];
            bool has_moved = generation_of(copier, space, page) <= collected;
            if (has_moved && page->copied && collected && !entry_now(copier, i))
                mirror_release(space->bytes + i * page_bytes, page_bytes);
            if (has_moved || page->youngest <= collected)
                page->copied = 0;
            if (has_moved)
                page->used = 0;
        }
    }
}

/* Learns what is in use, unless a collection has begun since NOW. Returns whether none has. */
static bool survey(struct copier *copier, const struct collector_state *now)
{
    const struct sbcl_image *image = copier->image;
    uint64_t page_bytes = image->layout.page_bytes;
    /* In this order, since a region that is closed meanwhile leaves its count in the table. */
    AUTO_VECTOR object_vector regions = {0};
    read_regions(copier, &regions);
    read_table(image, &copier->table);
    if (!is_undisturbed(copier, now))
        return false;
    discard_stale(copier, oldest_collected(copier, now));
    copier->state = *now;

    struct copied_space *spaces = copier->copy->spaces, *dynamic = &spaces[SPACE_DYNAMIC];
    extend(dynamic, copier->table.count);
    for (size_t i = 0; i < dynamic->pages.count; i++) {
        uint64_t entry = dynamic->pages.items[i].entry = entry_now(copier, i);
        note_use(dynamic, i * page_bytes, i * page_bytes + bytes_used(image, entry), page_bytes);
    }
    for (size_t i = 0; i < regions.count; i += 2)
        note_use(dynamic, regions.items[i], regions.items[i + 1], page_bytes);
    for (enum heap_space space = 0; space < SPACE_DYNAMIC; space++) {
        uint64_t size = part_in_use(image, space).size;
        extend(&spaces[space], (MIN(size, spaces[space].range.size) + page_bytes - 1) / page_bytes);
        note_use(&spaces[space], 0, size, page_bytes);
    }
    return true;
}

static void copy_page(struct copier *copier, struct copied_space *space, size_t index)
{
    struct copied_page *page = &space->pages.items[index];
    uint64_t offset = index * copier->image->layout.page_bytes + page->copied;
    if (is_only_data(page->entry) ||
        runtime_copy(&copier->image->base.runtime, space->range.start + offset,
                     space->bytes + offset, page->used - page->copied)) {
        page->copied = page->used;
        page->youngest = NOT_CLASSIFIED;
    }
}

static void copy_pages(struct copier *copier, bool takes_young)
{
    for (struct copied_space *space = copier->copy->spaces;
         space < copier->copy->spaces + HEAP_SPACES; space++) {
        for (size_t i = 0; i < space->pages.count; i++) {
            const struct copied_page *page = &space->pages.items[i];
            if (page->copied < page->used && (takes_young || generation_of(copier, space, page)))
                copy_page(copier, space, i);
            if (i % PAGES_PER_REPORT == PAGES_PER_REPORT - 1 && !takes_young && !copier->freeze)
                census_report(copier->options, CENSUS_COPYING, i, space->pages.count);
        }
    }
}

static void take_roots(struct copier *copier, struct address_range range)
{
    struct heap_copy *copy = copier->copy;
    const uint8_t *bytes = mirror_take(&copy->mirror, &copier->image->base.runtime, range);
    for (uint64_t at = 0, word; bytes && at + WORD_BYTES <= range.size; at += WORD_BYTES) {
        memcpy(&word, bytes + at, sizeof word);
        if (is_pointer(word & SYMBOL_NAME_MASK))
            vector_push(&copy->runtime_roots, word & SYMBOL_NAME_MASK);
    }
}

static void copy_roots(struct copier *copier)
{
    const struct sbcl_image *image = copier->image;
    const struct lisp_runtime *runtime = &image->base.runtime;
    struct heap_copy *copy = copier->copy;
    mirror_truncate(&copy->mirror, copier->space_areas);
    copy->runtime_roots.count = 0;
    static const enum sbcl_variable variables[] = {VARIABLE_PACKAGES, VARIABLE_SIGNAL_HANDLERS};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        struct runtime_variable place = runtime->variables[variables[i]];
        take_roots(copier, (struct address_range){place.address, place.size});
    }
    uint64_t used = variable_now(image, VARIABLE_STATIC_END) - image->static_space.start;
    take_roots(copier, (struct address_range){image->static_space.start,
                                              MIN(used, image->static_space.size)});
    /* NIL and T may lie at the far end of that space. */
    take_roots(copier, (struct address_range){image->base.nil / SMALLEST_PAGE * SMALLEST_PAGE,
                                              SMALLEST_PAGE});
    mirror_take(&copy->mirror, runtime,
                (struct address_range){image->page_table, copier->table.count * WORD_BYTES});
    thread_memory_forget(&copy->threads);
    thread_memory_list(image, &copy->threads);
    thread_memory_read_roots(image, copier->freeze, &copy->threads);
}

/* NOW is outside a collection. Returns whether the copy is complete. */
static bool copy_round(struct copier *copier, const struct collector_state *now)
{
    if (!survey(copier, now))
        return false;
    copy_pages(copier, false);
    copy_roots(copier);
    for (int i = 0; i < (copier->freeze ? 1 : CATCH_UPS); i++) {
        if (!survey(copier, now))
            return false;
        copy_pages(copier, true);
    }
    return is_undisturbed(copier, now);
}

/* Any word counts. What it points to may be newer than the survey, and is then young. */
static uint8_t youngest_target(const struct copier *copier, const uint64_t *words, size_t count)
{
    const struct copied_space *dynamic = &copier->copy->spaces[SPACE_DYNAMIC];
    uint32_t page_bytes = copier->image->layout.page_bytes;
    uint8_t youngest = PSEUDO_STATIC_GENERATION;
    uint64_t known_start = 0, known_size = 0;
    for (size_t i = 0; i < count && youngest; i++) {
        uint64_t offset = (words[i] & SYMBOL_NAME_MASK) - dynamic->range.start;
        if (offset >= dynamic->range.size || offset - known_start < known_size)
            continue;
        if (offset / page_bytes >= dynamic->pages.count)
            return 0;
        const struct copied_page *page = &dynamic->pages.items[offset / page_bytes];
        known_start = offset / page_bytes * page_bytes;
        known_size = page->used;
        if (offset - known_start >= known_size)
            return 0;
        youngest = MIN(youngest, page_entry_of(page->entry).generation);
    }
    return youngest;
}

static void classify(struct copier *copier)
{
    for (struct copied_space *space = copier->copy->spaces;
         space < copier->copy->spaces + HEAP_SPACES; space++) {
        for (size_t i = 0; i < space->pages.count; i++) {
            struct copied_page *page = &space->pages.items[i];
            if (page->youngest != NOT_CLASSIFIED || !generation_of(copier, space, page))
                continue;
            const uint8_t *bytes = space->bytes + i * copier->image->layout.page_bytes;
            bool has_pointers = page_entry_of(page->entry).type != UNBOXED_PAGE;
            page->youngest = youngest_target(copier, (const uint64_t *)bytes,
                                             has_pointers ? page->copied / WORD_BYTES : 0);
        }
    }
}

static struct error *await_quiet(struct copier *copier, struct collector_state *now)
{
    for (uint64_t deadline = clock_now() + LONGEST_COLLECTION; !observe(copier, now);
         clock_sleep(POLL)) {
        if (copier->watch->has_ended)
            return error_create(ERROR_SYSTEM, "it ended while its heap was copied");
        if (clock_now() > deadline)
            return error_create(ERROR_LIMIT, "its collector has not rested for a minute");
    }
    return NULL;
}

/* Just after a collection, the least is young and the next is furthest away. */
static void await_collection(struct copier *copier)
{
    struct collector_state before;
    uint64_t deadline = clock_now() + LONGEST_LULL;
    for (bool is_quiet = observe(copier, &before); is_quiet && clock_now() < deadline;
         clock_sleep(POLL))
        is_quiet = is_undisturbed(copier, &before);
}

/* A last survey discards what has moved, and nothing is copied in its place. */
static struct error *give_up(struct copier *copier)
{
    struct collector_state now;
    uint64_t deadline = clock_now() + copier->options->patience;
    do {
        TRY(await_quiet(copier, &now));
        if (survey(copier, &now))
            return NULL;
    } while (clock_now() < deadline);
    return error_create(ERROR_LIMIT, "it does hardly anything but collect; try --pause");
}

static struct error *copy_running(struct copier *copier)
{
    uint64_t deadline = clock_now() + copier->options->patience;
    for (unsigned round = 0;; round++) {
        struct collector_state now;
        TRY(await_quiet(copier, &now));
        if (copy_round(copier, &now))
            return NULL;
        classify(copier);
        if (round >= CATCH_UPS && clock_now() > deadline)
            return give_up(copier);
        await_collection(copier);
    }
}

/* A round beforehand gets us the memory for the copy, which is half of the time that it takes. */
static struct error *copy_paused(struct copier *copier)
{
    struct collector_state now;
    TRY(await_quiet(copier, &now));
    copy_round(copier, &now);
    for (uint64_t deadline = clock_now() + copier->options->patience; clock_now() < deadline;) {
        for (size_t space = 0; space < HEAP_SPACES; space++)
            vector_each (page, &copier->copy->spaces[space].pages)
                *page = (struct copied_page){0};
        TRY(await_quiet(copier, &now));
        struct freeze freeze;
        uint64_t start = clock_now();
        struct error *error = freeze_begin(&freeze, copier->image->base.runtime.pid);
        copier->freeze = &freeze;
        bool is_complete = !error && observe(copier, &now) && copy_round(copier, &now);
        copier->freeze = NULL;
        freeze_end(&freeze);
        copier->copy->pause += clock_now() - start;
        if (error || is_complete)
            return error;
        clock_sleep(POLL);
    }
    return error_create(ERROR_LIMIT, "it was collecting each time that it was stopped");
}

struct error *heap_copy_take(struct heap_watch *watch, const struct census_options *options,
                             struct heap_copy *copy)
{
    struct copier copier = {watch, as_sbcl(watch->image), options, copy};
    TRY(reserve_spaces(&copier));
    struct error *error = options->pauses ? copy_paused(&copier) : copy_running(&copier);
    vector_deinit(&copier.table);
    return error;
}

void heap_copy_deinit(struct heap_copy *copy)
{
    mirror_truncate(&copy->mirror, 0);
    for (size_t space = 0; space < HEAP_SPACES; space++)
        vector_deinit(&copy->spaces[space].pages);
    thread_memory_forget(&copy->threads);
    vector_deinit(&copy->runtime_roots);
}
