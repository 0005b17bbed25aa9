#include "symbols/jit/code_history.h"

#include "util/hash.h"
#include "util/search.h"
#include "util/vector.h"

#include <string.h>

/* A stay is listed in each page that it touches, or once in `wide` if that would be too many. */
enum { PAGE_BITS = 12, WIDEST_IN_PAGES = 1 << 20 };

/* Its places, name and bytes follow it in one block. */
struct resident {
    struct code_function function;
    uint64_t id;
    uint64_t start; /* of its latest stay */
    bool is_placed;
    size_t listings; /* of its stays; it is freed with the last */
};

/* A function at one address. The stays that cover an address do not overlap in time. */
struct stay {
    uint64_t start, end;
    uint64_t from, until;
    struct resident *resident;
    bool is_pinned;
};

typedef VECTOR(struct stay) stay_vector;

struct page {
    stay_vector present;
    stay_vector past; /* in order of `until` */
};

struct code_history {
    struct word_map pages;     /* by number */
    struct word_map residents; /* by ID */
    struct page wide;
    VECTOR(struct doubt { uint64_t from, until; }) doubts; /* in order, and apart */
    uint64_t now, trusted;
    size_t resident_count;
};

struct code_history *code_history_create(void)
{
    struct code_history *history = allocate(1, sizeof *history);
    history->trusted = FOREVER;
    return history;
}

static void release(struct code_history *history, struct resident *resident)
{
    if (--resident->listings)
        return;
    if (word_map_pointer(&history->residents, resident->id) == resident)
        word_map_remove(&history->residents, resident->id);
    history->resident_count--;
    free(resident);
}

static void page_deinit(struct code_history *history, struct page *page)
{
    vector_each (stay, &page->present)
        release(history, stay->resident);
    vector_each (stay, &page->past)
        release(history, stay->resident);
    vector_deinit(&page->present);
    vector_deinit(&page->past);
}

void code_history_destroy(struct code_history *history)
{
    if (!history)
        return;
    word_map_deinit(&history->residents);
    word_map_each (entry, &history->pages) {
        page_deinit(history, entry->value.pointer);
        free(entry->value.pointer);
    }
    page_deinit(history, &history->wide);
    word_map_deinit(&history->pages);
    vector_deinit(&history->doubts);
    free(history);
}

static void advance(struct code_history *history, uint64_t time)
{
    history->now = MAX(history->now, MIN(time, ANY_TIME - 1));
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
    return start + MIN(size, UINT64_MAX - start);
}

static bool is_wide(uint64_t start, uint64_t end)
{
    return end - start > WIDEST_IN_PAGES;
}

/* Steps through the pages that list STAY, making them if need be. *STEP starts at 0. */
static struct page *next_page(struct code_history *history, const struct stay *stay, uint64_t *step)
{
    if (is_wide(stay->start, stay->end))
        return (*step)++ ? NULL : &history->wide;
    uint64_t number = (stay->start >> PAGE_BITS) + (*step)++;
    if (number > (stay->end - 1) >> PAGE_BITS)
        return NULL;
    union word *page = word_map_put(&history->pages, number);
    if (!page->pointer)
        page->pointer = allocate(1, sizeof(struct page));
    return page->pointer;
}

static void end_stay(struct code_history *history, struct resident *resident)
{
    if (!resident->is_placed)
        return;
    resident->is_placed = false;
    struct stay extent = {resident->start, end_of(resident->start, resident->function.size)};
    uint64_t step = 0;
    for (struct page *page; (page = next_page(history, &extent, &step));) {
        struct stay *stay = page->present.items;
        while (stay->resident != resident)
            stay++;
        stay->until = history->now;
        vector_push(&page->past, *stay);
        *stay = page->present.items[--page->present.count];
    }
}

static void evict_from(struct code_history *history, struct page *page, const struct stay *newcomer)
{
    for (size_t i = page->present.count; i-- > 0;) {
        const struct stay *stay = &page->present.items[i];
        if (stay->start < newcomer->end && newcomer->start < stay->end)
            end_stay(history, stay->resident);
    }
}

static void evict_for_wide(struct code_history *history, const struct stay *newcomer)
{
    /* Ending a stay looks pages up for writing, which may rebuild their table. */
    AUTO_VECTOR VECTOR(struct page *) pages = {0};
    word_map_each (entry, &history->pages)
        if (entry->key >= newcomer->start >> PAGE_BITS && entry->key <= newcomer->end >> PAGE_BITS)
            vector_push(&pages, entry->value.pointer);
    vector_each (page, &pages)
        evict_from(history, *page, newcomer);
}

static void begin_stay(struct code_history *history, struct resident *resident, uint64_t start,
                       enum code_permanence permanence)
{
    end_stay(history, resident);
    struct stay stay = {
        .start = start,
        .end = end_of(start, resident->function.size),
        .from = permanence == CODE_ORIGINAL ? 0 : history->now,
        .until = FOREVER,
        .resident = resident,
        .is_pinned = permanence != CODE_MOVABLE,
    };
    if (stay.start == stay.end)
        return;
    if (is_wide(stay.start, stay.end))
        evict_for_wide(history, &stay);
    else
        evict_from(history, &history->wide, &stay);
    uint64_t step = 0;
    for (struct page *page; (page = next_page(history, &stay, &step));) {
        evict_from(history, page, &stay);
        vector_push(&page->present, stay);
        resident->listings++;
    }
    resident->start = start;
    resident->is_placed = true;
}

static void *append(char **end, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    *end += size;
    return memcpy(*end - size, bytes, size);
}

static struct resident *resident_create(const struct code_function *function, uint64_t id)
{
    size_t places_size = function->place_count * sizeof *function->places;
    size_t name_size = strlen(function->name) + 1;
    size_t code_size = function->bytes ? function->size : 0;
    struct resident *resident =
        reallocate(NULL, 1, sizeof *resident + places_size + name_size + code_size);
    *resident = (struct resident){.function = *function, .id = id};
    char *end = (char *)(resident + 1);
    resident->function.places = append(&end, function->places, places_size);
    resident->function.name = append(&end, function->name, name_size);
    resident->function.bytes = append(&end, function->bytes, code_size);
    return resident;
}

void code_history_load(struct code_history *history, uint64_t time, uint64_t id, uint64_t start,
                       const struct code_function *function, enum code_permanence permanence)
{
    advance(history, time);
    if (end_of(start, function->size) == start)
        return;
    struct resident *resident = resident_create(function, id);
    history->resident_count++;
    word_map_put(&history->residents, id)->pointer = resident;
    begin_stay(history, resident, start, permanence);
}

bool code_history_move(struct code_history *history, uint64_t time, uint64_t id, uint64_t start)
{
    struct resident *resident = word_map_pointer(&history->residents, id);
    if (!resident)
        return false;
    advance(history, time);
    begin_stay(history, resident, start, CODE_MOVABLE);
    return true;
}

bool code_history_pin(struct code_history *history, uint64_t time, uint64_t id)
{
    struct resident *resident = word_map_pointer(&history->residents, id);
    if (!resident)
        return false;
    advance(history, time);
    if (resident->is_placed)
        begin_stay(history, resident, resident->start, CODE_PINNED);
    return true;
}

bool code_history_free(struct code_history *history, uint64_t time, uint64_t id)
{
    struct resident *resident = word_map_pointer(&history->residents, id);
    if (!resident)
        return false;
    advance(history, time);
    end_stay(history, resident);
    word_map_remove(&history->residents, id);
    return true;
}

void code_history_doubt(struct code_history *history, uint64_t since, uint64_t until)
{
    if (since >= until || since + 1 == until)
        return;
    struct doubt doubt = {since + 1, until};
    while (history->doubts.count && vector_last(&history->doubts)->until >= doubt.from) {
        struct doubt last = history->doubts.items[--history->doubts.count];
        doubt = (struct doubt){MIN(last.from, doubt.from), MAX(last.until, doubt.until)};
    }
    vector_push(&history->doubts, doubt);
}

void code_history_trust_until(struct code_history *history, uint64_t time)
{
    history->trusted = time;
}

/* In a vector that is in order of `until`, the position of the first item that outlasts TIME. */
#define first_outlasting(vector, time)                                                             \
    COUNT_LEADING(at, (vector)->count, (vector)->items[at].until <= (time))

static bool covers(const struct stay *stay, uint64_t address)
{
    return stay->start <= address && address < stay->end;
}

/* Returns PAGE's stay at ADDRESS that holds at TIME, or else the next one; or NULL. */
static const struct stay *stay_from(const struct page *page, uint64_t address, uint64_t time)
{
    if (!page)
        return NULL;
    const struct stay *present = NULL;
    vector_each (stay, &page->present)
        if (covers(stay, address))
            present = stay;
    if (present && present->from <= time)
        return present;
    for (size_t i = first_outlasting(&page->past, time); i < page->past.count; i++) {
        const struct stay *stay = &page->past.items[i];
        if (covers(stay, address) && stay->from < stay->until)
            return stay;
    }
    return present;
}

/* Narrows the match of a movable stay to the time for which it can be trusted. */
static enum code_answer weigh_doubts(const struct code_history *history, uint64_t time,
                                     struct code_match *match)
{
    if (time > history->trusted) {
        *match = (struct code_match){0};
        return CODE_UNCERTAIN;
    }
    if (history->trusted != FOREVER)
        match->until = MIN(match->until, history->trusted + 1);
    size_t next = first_outlasting(&history->doubts, time);
    if (next == history->doubts.count)
        return CODE_FOUND;
    const struct doubt *doubt = &history->doubts.items[next];
    if (doubt->from > time) {
        match->until = MIN(match->until, doubt->from);
        return CODE_FOUND;
    }
    *match = (struct code_match){.until = MIN(match->until, doubt->until)};
    return CODE_UNCERTAIN;
}

static bool has_doubts(const struct code_history *history)
{
    return history->doubts.count || history->trusted != FOREVER;
}

bool code_history_is_in_doubt(const struct code_history *history, uint64_t time, uint64_t *until)
{
    if (time >= ANY_TIME)
        return has_doubts(history);
    struct code_match match = {.until = *until};
    bool is_in_doubt = weigh_doubts(history, time, &match) != CODE_FOUND;
    *until = match.until;
    return is_in_doubt;
}

static enum code_answer find_at_any_time(const struct code_history *history,
                                         const struct page *page, uint64_t address,
                                         struct code_match *match)
{
    const stay_vector *lists[] = {&history->wide.present, &history->wide.past,
                                  page ? &page->present : NULL, page ? &page->past : NULL};
    const struct stay *owner = NULL;
    for (size_t i = 0; i < COUNT_OF(lists) && lists[i]; i++) {
        vector_each (stay, lists[i]) {
            if (!covers(stay, address))
                continue;
            if ((has_doubts(history) && !stay->is_pinned) ||
                (owner && (owner->resident != stay->resident || owner->start != stay->start)))
                return CODE_UNCERTAIN;
            owner = stay;
        }
    }
    if (!owner)
        return CODE_NONE;
    match->function = &owner->resident->function;
    match->start = owner->start;
    match->is_pinned = owner->is_pinned;
    return CODE_FOUND;
}

enum code_answer code_history_find(const struct code_history *history, uint64_t address,
                                   uint64_t time, struct code_match *match)
{
    const struct page *page = word_map_pointer(&history->pages, address >> PAGE_BITS);
    *match = (struct code_match){.until = FOREVER};
    if (time >= ANY_TIME)
        return find_at_any_time(history, page, address, match);

    const struct stay *stay = stay_from(page, address, time);
    const struct stay *wide = stay_from(&history->wide, address, time);
    if (!stay || (wide && wide->from < stay->from))
        stay = wide;
    if (!stay)
        return CODE_NONE;
    if (stay->from > time) {
        match->until = stay->from;
        return CODE_NONE;
    }
    *match = (struct code_match){&stay->resident->function, stay->start, .until = stay->until};
    match->is_pinned = stay->is_pinned;
    match->is_permanent = stay->is_pinned && !stay->from;
    return stay->is_pinned ? CODE_FOUND : weigh_doubts(history, time, match);
}

#define drop_first(vector, dropped)                                                                \
    ((dropped) ? (void)memmove((vector)->items, (vector)->items + (dropped),                       \
                               ((vector)->count -= (dropped)) * sizeof *(vector)->items)           \
               : (void)0)

static void page_forget(struct code_history *history, struct page *page, uint64_t time)
{
    size_t count = first_outlasting(&page->past, time);
    for (size_t i = 0; i < count; i++)
        release(history, page->past.items[i].resident);
    drop_first(&page->past, count);
    if (!page->past.count)
        vector_deinit(&page->past);
}

void code_history_forget(struct code_history *history, uint64_t time)
{
    /* Code that was pushed out at the latest time may be about to be moved. */
    time = MIN(time, history->now ? history->now - 1 : 0);
    AUTO_VECTOR VECTOR(uint64_t) emptied = {0};
    word_map_each (entry, &history->pages) {
        struct page *page = entry->value.pointer;
        page_forget(history, page, time);
        if (!page->present.count && !page->past.count) {
            page_deinit(history, page);
            free(page);
            vector_push(&emptied, entry->key);
        }
    }
    vector_each (number, &emptied)
        word_map_remove(&history->pages, *number);
    page_forget(history, &history->wide, time);
    size_t count = first_outlasting(&history->doubts, time);
    drop_first(&history->doubts, count);
}

size_t code_history_function_count(const struct code_history *history)
{
    return history->resident_count;
}
