#include "symbols/heap/epochs.h"

#include <string.h>

enum { MAX_PERIODS = 4096 };

void epochs_deinit(struct epoch_history *history)
{
    vector_deinit(&history->periods);
}

/*
 * A collection that reaches a generation leaves a mark on it or on an older one, which later
 * collections cannot undo: it adds to its bytes, or to its count of collections.
 */
static bool are_untouched_from(unsigned generation, const struct collector_state *earlier,
                               const struct collector_state *later)
{
    return memcmp(earlier->generations + generation, later->generations + generation,
                  (PSEUDO_STATIC_GENERATION - generation) * sizeof *later->generations) == 0;
}

/*
 * The runtime counts a collection just before it flags it as active. So a quiet state may yet be
 * followed by the collection that it has counted, unless there is evidence that this has run.
 */
static bool shows_finish(const struct period *last, const struct collector_state *state)
{
    const struct collector_state *earlier = &last->state;
    bool has_collected = !are_untouched_from(0, earlier, state);
    if (state->count == earlier->count + 1)
        return last->is_finished && has_collected;
    return state->count == earlier->count &&
           (last->is_finished || earlier->is_collecting || has_collected ||
            state->young_bytes != earlier->young_bytes);
}

/* May give too many, which costs only certainty. */
static uint64_t collections_since(const struct period *last, const struct collector_state *state)
{
    uint32_t counted = state->count - last->state.count;
    bool may_be_pending = !last->is_finished && !last->state.is_collecting;
    bool has_stirred =
        counted || state->is_collecting || !are_untouched_from(0, &last->state, state);
    return (uint64_t)counted + (may_be_pending && has_stirred);
}

/* Returns the last period outside a collection that is not after EPOCH; or NULL. */
static const struct period *quiet_period(const struct epoch_history *history, uint64_t epoch)
{
    for (size_t i = history->periods.count; i-- > 0;) {
        const struct period *period = &history->periods.items[i];
        if (!period->state.is_collecting && period->epoch <= epoch)
            return period;
    }
    return NULL;
}

/* A collection reaches a generation only after it has promoted all that is younger. */
static void note_promotions(const struct epoch_history *history, struct period *next)
{
    const struct period *quiet = quiet_period(history, next->epoch);
    for (unsigned generation = 1; quiet && generation < PSEUDO_STATIC_GENERATION; generation++)
        if (!are_untouched_from(generation, &quiet->state, &next->state))
            next->promoted[generation] = quiet->state.next_serial;
}

static void drop_older_half(struct epoch_history *history)
{
    history->periods.count = MAX_PERIODS / 2;
    memmove(history->periods.items, history->periods.items + MAX_PERIODS / 2,
            MAX_PERIODS / 2 * sizeof(struct period));
}

void epochs_observe(struct epoch_history *history, const struct collector_state *state,
                    uint64_t before, uint64_t after)
{
    struct period next = {after, before, state->count, *state, .is_finished = state->count == 0};
    if (history->periods.count) {
        struct period *last = vector_last(&history->periods);
        next.epoch = last->epoch + collections_since(last, state);
        next.is_finished = !state->is_collecting && shows_finish(last, state);
        if (next.epoch == last->epoch && state->is_collecting == last->state.is_collecting &&
            state->next_serial == last->state.next_serial) {
            last->to = before;
            last->is_finished = next.is_finished;
            return;
        }
        memcpy(next.promoted, last->promoted, sizeof next.promoted);
    }
    if (!state->is_collecting)
        note_promotions(history, &next);
    if (history->periods.count == MAX_PERIODS)
        drop_older_half(history);
    vector_push(&history->periods, next);
}

bool epochs_at(const struct epoch_history *history, uint64_t time, struct epoch_span *span)
{
    const struct period *oldest = history->periods.items;
    const struct period *after = epochs_latest(history);
    if (after->to < time)
        return false;
    while (after > oldest && after[-1].to >= time)
        after--;
    const struct period *before = after;
    while (before > oldest && before->from > time)
        before--;
    *span = (struct epoch_span){
        .first = before->from <= time ? before->epoch : 0,
        .last = after->epoch - after->state.is_collecting,
        .next_serial = after->state.next_serial,
    };
    return true;
}

static bool was_in_place(const struct code_blob *blob, const struct period *then,
                         const struct period *now)
{
    if (blob->is_immobile)
        return blob->serial && blob->serial < then->state.next_serial;
    unsigned generation = blob->generation;
    if (generation == 0)
        return false;
    if (are_untouched_from(generation, &then->state, &now->state))
        return true;
    /* Had its generation been collected, that would be counted, or the blob would be older. */
    return blob->serial && blob->serial < then->promoted[generation] &&
           then->state.generations[generation].collections ==
               now->state.generations[generation].collections;
}

uint64_t epochs_owned_since(const struct epoch_history *history, const struct code_blob *blob)
{
    const struct period *now = epochs_latest(history);
    uint64_t since = now->epoch;
    for (size_t i = history->periods.count; i-- > 0;) {
        const struct period *then = &history->periods.items[i];
        /* During a collection the generations are in flux, but the serials stand still. */
        if (then->epoch == now->epoch && !then->state.is_collecting)
            continue;
        if (then->state.is_collecting && !blob->is_immobile)
            continue;
        if (!was_in_place(blob, then, now))
            break;
        since = then->epoch - then->state.is_collecting;
    }
    return since;
}

/* Collecting a generation either adds to its count, or moves what survives to an older one. */
static bool was_spared(unsigned generation, const struct collector_state *earlier,
                       const struct collector_state *later)
{
    struct generation_state before = earlier->generations[generation];
    struct generation_state after = later->generations[generation];
    return before.collections == after.collections && before.bytes <= after.bytes &&
           are_untouched_from(generation + 1, earlier, later);
}

uint64_t epochs_owned_until(const struct epoch_history *history, const struct code_blob *blob,
                            uint64_t epoch)
{
    if (blob_is_permanent(blob))
        return epoch;
    const struct period *then = quiet_period(history, epoch);
    if (!then)
        return epoch;
    if (blob->is_immobile) {
        /* It may have died, but while no code is made nothing else runs there. */
        const struct period *latest = epochs_latest(history);
        bool is_alone = latest->state.is_collecting && then->state.next_serial &&
                        then->state.next_serial == latest->state.next_serial;
        return is_alone ? MAX(epoch, latest->epoch - 1) : epoch;
    }
    const struct period *now = quiet_period(history, UINT64_MAX);
    bool has_stayed =
        now && blob->generation > 0 && was_spared(blob->generation, &then->state, &now->state);
    return has_stayed ? now->epoch : epoch;
}
