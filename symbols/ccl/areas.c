/*
 * The dynamic heap is one range: the tenured objects, then generations 2, 1 and 0. A collection
 * takes one generation with all younger ones, adds to that generation's count, and slides the
 * survivors down. So nothing moves or dies below where that generation began, nor below the first
 * dead object, which the kernel leaves in a variable until its next collection. Each period keeps
 * the *floor* of the collections that led to it: an address below which they changed nothing.
 */
#include "symbols/ccl/areas.h"

#include <string.h>

enum { MAX_HEAP_AREAS = 4096, LOOKS_AT_LOCK = 100, TENURED = CCL_GENERATIONS - 1 };

/* The detail of a collector_state. During a collection it is that of an earlier one. */
struct generations {
    uint64_t finished; /* collections, by GC_NUM */
    uint64_t starts[CCL_GENERATIONS], collections[CCL_GENERATIONS];
    uint64_t first_unmarked; /* 0 if not known */
    uint64_t floor;          /* derived */
};

_Static_assert(sizeof(struct generations) <= STATE_DETAIL_WORDS * sizeof(uint64_t), "it must fit");

#define DETAIL(state) ((struct generations *)(state)->detail)

/* Returns the first of the heap's areas after AREA, or 0. The stacks come after them. */
static uint64_t next_area(struct ccl_image *image, uint64_t area, uint64_t *kind)
{
    area = ccl_word(image, area + AREA_NEXT);
    *kind = ccl_word(image, area + AREA_KIND) >> CCL_FIXNUM_SHIFT;
    return *kind >= AREA_READ_ONLY && ccl_is_sound(image) ? area : 0;
}

/*
 * A trap adds a segment to the heap before it zeroes it, so for a moment that shows dead functions.
 * Traps take turns, under one lock. Returns the heap's end once the trap that set it is over; or 0.
 */
static uint64_t zeroed_end(struct ccl_image *image)
{
    const struct lisp_runtime *runtime = &image->base.runtime;
    uint64_t lock = ccl_word(image, GLOBAL_EXCEPTION_LOCK), owner = 0, end, now;
    if (!runtime_copy(runtime, image->generations[0] + AREA_ACTIVE, &end, sizeof end))
        return 0;
    for (int looks = 0; looks < LOOKS_AT_LOCK; looks++)
        if ((lock && !runtime_copy(runtime, lock + LOCK_OWNER, &owner, sizeof owner)) ||
            !runtime_copy(runtime, image->generations[0] + AREA_ACTIVE, &now, sizeof now))
            return 0;
        else if (!owner || now != end)
            return end;
    return 0;
}

void areas_list(struct ccl_image *image, uint64_t reach, area_vector *areas)
{
    /* What is older than the nursery has been zeroed long ago. */
    uint64_t end = ccl_word(image, image->generations[0] + AREA_LOW);
    if (reach >= end) {
        end = zeroed_end(image);
        ccl_require(image, end);
    }
    vector_push(areas,
                (struct ccl_area){ccl_word(image, image->generations[TENURED] + AREA_LOW), end});
    uint64_t kind;
    for (uint64_t area = ccl_word(image, GLOBAL_ALL_AREAS);
         (area = next_area(image, area, &kind)) &&
         ccl_require(image, areas->count < MAX_HEAP_AREAS);)
        if (kind == AREA_READ_ONLY || kind == AREA_MANAGED_STATIC || kind == AREA_STATIC)
            vector_push(areas, (struct ccl_area){ccl_word(image, area + AREA_LOW),
                                                 ccl_word(image, area + AREA_ACTIVE), true});
}

/* Returns false until the kernel has booted. It happens before any pass that it could spoil. */
static bool find_areas(struct ccl_image *image)
{
    remote_begin(&image->base.memory);
    if (!ccl_word(image, GLOBAL_INITIAL_TCR))
        return false;
    uint64_t found[CCL_GENERATIONS], kind;
    uint64_t area = ccl_word(image, GLOBAL_TENURED_AREA);
    for (size_t i = CCL_GENERATIONS; i-- > 0; area = ccl_word(image, area + AREA_YOUNGER)) {
        ccl_require(image, ccl_word(image, area + AREA_KIND) >> CCL_FIXNUM_SHIFT == AREA_DYNAMIC);
        found[i] = area;
    }
    for (area = ccl_word(image, GLOBAL_ALL_AREAS); (area = next_area(image, area, &kind));)
        if (kind == AREA_READ_ONLY)
            image->read_only = area;
    image->movable_start = ccl_word(image, found[TENURED] + AREA_LOW);
    if (ccl_is_sound(image))
        memcpy(image->generations, found, sizeof found);
    return ccl_is_sound(image);
}

static bool read_counters(const struct lisp_runtime *runtime, uint64_t *finished,
                          bool *is_collecting)
{
    uint64_t globals[(GLOBAL_GC_NUM - GLOBAL_IN_GC) / CCL_WORD + 1];
    if (!runtime_copy(runtime, GLOBAL_IN_GC, globals, sizeof globals))
        return false;
    *is_collecting = globals[0];
    *finished = globals[COUNT_OF(globals) - 1] >> CCL_FIXNUM_SHIFT;
    return true;
}

static enum observation read_generations(struct ccl_image *image, struct collector_state *state)
{
    const struct lisp_runtime *runtime = &image->base.runtime;
    struct generations *detail = DETAIL(state);
    for (size_t i = 0; i < CCL_GENERATIONS; i++) {
        uint64_t area[AREA_COLLECTIONS / CCL_WORD + 1];
        if (!runtime_copy(runtime, image->generations[i], area, sizeof area))
            return OBSERVED_END;
        detail->starts[i] = area[AREA_LOW / CCL_WORD];
        detail->collections[i] = area[AREA_COLLECTIONS / CCL_WORD] >> CCL_FIXNUM_SHIFT;
    }
    runtime_read(runtime, CCL_FIRST_UNMARKED, &detail->first_unmarked);
    uint64_t end = image->read_only_end, finished;
    bool is_collecting;
    if ((image->read_only &&
         !runtime_copy(runtime, image->read_only + AREA_ACTIVE, &end, sizeof end)) ||
        !read_counters(runtime, &finished, &is_collecting))
        return OBSERVED_END;
    /* PURIFY only adds to the read-only area; IMPURIFY empties it. */
    if (end < image->read_only_end)
        return OBSERVED_UPHEAVAL;
    image->read_only_end = end;
    bool is_steady = finished == detail->finished && is_collecting == state->is_collecting;
    return is_steady ? OBSERVED : OBSERVED_NOTHING;
}

enum observation areas_observe(struct lisp_image *base, struct collector_state *state)
{
    struct ccl_image *image = as_ccl(base);
    if (!image->generations[0] && !find_areas(image))
        return runtime_is_alive(&base->runtime) ? OBSERVED_NOTHING : OBSERVED_END;
    const struct collector_state *last = &image->last_state;
    *state = *last;
    if (!read_counters(&base->runtime, &DETAIL(state)->finished, &state->is_collecting))
        return OBSERVED_END;
    state->count = (uint32_t)DETAIL(state)->finished + state->is_collecting;
    bool is_news = !DETAIL(last)->starts[0] ||
                   (!state->is_collecting && (last->is_collecting || state->count != last->count));
    enum observation outcome = is_news ? read_generations(image, state) : OBSERVED;
    if (!runtime_is_alive(&base->runtime))
        return OBSERVED_END;
    if (outcome == OBSERVED)
        image->last_state = *state;
    return outcome;
}

static uint64_t floor_between(const struct generations *then, const struct generations *now)
{
    uint64_t counts[CCL_GENERATIONS], total = 0, floor = UINT64_MAX;
    for (size_t i = 0; i < CCL_GENERATIONS; i++) {
        counts[i] = now->collections[i] - then->collections[i];
        total += counts[i];
        if (counts[i] && i != TENURED)
            floor = then->starts[i];
    }
    if (total != now->finished - then->finished)
        return 0;
    if (!counts[TENURED])
        return total == 1 ? MAX(floor, now->first_unmarked) : floor;
    /* Of several, the full one was the last if the first dead object was a tenured one. */
    bool was_last = total == 1 || (counts[TENURED] == 1 && !counts[TENURED - 1] &&
                                   now->first_unmarked < now->starts[TENURED - 1]);
    return was_last ? MIN(floor, now->first_unmarked) : 0;
}

/*
 * GC_NUM goes up just before IN_GC is cleared, which looks like the start of another collection.
 * That one is counted too, which costs only certainty.
 */
static void place(const struct epoch_history *history, struct period *next)
{
    struct generations *detail = DETAIL(&next->state);
    if (!history->periods.count) {
        /* GC_NUM is saved with an image, and the generations' counts are not. */
        next->epoch = next->state.is_collecting;
        for (size_t i = 0; i < CCL_GENERATIONS; i++)
            next->epoch += detail->collections[i];
        return;
    }
    const struct period *last = epochs_latest(history);
    int32_t begun = (int32_t)(next->state.count - last->state.count);
    next->epoch = last->epoch + (uint64_t)MAX(begun, 0);
    const struct period *quiet = epochs_quiet(history, UINT64_MAX);
    detail->floor = quiet ? floor_between(DETAIL(&quiet->state), detail) : 0;
}

static bool has_spared(const struct period *period, const struct code_blob *blob)
{
    return blob->start + blob->size <= DETAIL(&period->state)->floor;
}

static uint64_t owned_since(const struct epoch_history *history, const struct code_blob *blob)
{
    const struct period *since = epochs_latest(history);
    for (const struct period *then = since;
         then > history->periods.items && has_spared(since, blob);)
        if (!(--then)->state.is_collecting)
            since = then;
    return since->epoch;
}

static uint64_t owned_until(const struct epoch_history *history, const struct code_blob *blob,
                            uint64_t epoch)
{
    const struct period *period = epochs_quiet(history, epoch);
    while (period && period++ < epochs_latest(history)) {
        if (period->state.is_collecting)
            continue;
        if (!has_spared(period, blob))
            break;
        epoch = period->epoch;
    }
    return epoch;
}

const struct epoch_rules ccl_epoch_rules = {false, place, owned_since, owned_until};
