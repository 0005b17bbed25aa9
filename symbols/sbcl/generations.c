#include "symbols/sbcl/generations.h"

#include <string.h>

/*
 * A collection that reaches a generation leaves a mark on it or on an older one, which later
 * collections cannot undo: it adds to its bytes, or to its count of collections.
 */
static bool are_untouched_from(unsigned generation, const struct collector_state *earlier,
                               const struct collector_state *later)
{
    return memcmp(DETAIL(earlier)->generations + generation,
                  DETAIL(later)->generations + generation,
                  (PSEUDO_STATIC_GENERATION - generation) * sizeof(struct generation_state)) == 0;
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
            DETAIL(state)->young_bytes != DETAIL(earlier)->young_bytes);
}

/* Whether the only collection between two quiet states was one of the youngest generation. */
static bool is_one_young_apart(const struct collector_state *earlier,
                               const struct collector_state *later)
{
    return are_untouched_from(1, earlier, later) &&
           DETAIL(later)->generations[0].collections ==
               DETAIL(earlier)->generations[0].collections + 1;
}

/*
 * For a runtime that does not count. Where any number of collections may have gone unseen, one more
 * than we know of leaves an epoch that was never observed, which stands for them all.
 */
static uint64_t collections_inferred(const struct epoch_history *history,
                                     const struct collector_state *state)
{
    const struct period *last = epochs_latest(history);
    uint64_t before = DETAIL(&last->state)->tally, now = DETAIL(state)->tally;
    bool is_known = before != TALLY_UNKNOWN && now != TALLY_UNKNOWN;
    /* A collection belongs to the epochs on both its sides, so the unseen one is between those. */
    if (state->is_collecting)
        return is_known && before == now ? !last->state.is_collecting : 2;
    if (last->state.is_collecting) {
        const struct period *quiet = epochs_quiet(history, last->epoch);
        return !(quiet && quiet->epoch + 1 == last->epoch &&
                 is_one_young_apart(&quiet->state, state));
    }
    if (are_untouched_from(0, &last->state, state) && !(is_known && before != now))
        return 0;
    return is_one_young_apart(&last->state, state) ? 1 : 2;
}

/* May give too many, which costs only certainty. */
static uint64_t collections_since(const struct epoch_history *history,
                                  const struct collector_state *state)
{
    if (DETAIL(state)->tally != TALLY_NEEDLESS)
        return collections_inferred(history, state);
    const struct period *last = epochs_latest(history);
    uint32_t counted = state->count - last->state.count;
    bool may_be_pending = !last->is_finished && !last->state.is_collecting;
    bool has_stirred =
        counted || state->is_collecting || !are_untouched_from(0, &last->state, state);
    return (uint64_t)counted + (may_be_pending && has_stirred);
}

/* A collection reaches a generation only after it has promoted all that is younger. */
static void note_promotions(const struct epoch_history *history, struct period *next)
{
    const struct period *quiet = epochs_quiet(history, next->epoch);
    for (unsigned generation = 1; quiet && generation < PSEUDO_STATIC_GENERATION; generation++)
        if (!are_untouched_from(generation, &quiet->state, &next->state))
            DETAIL(&next->state)->promoted[generation] = quiet->state.next_serial;
}

static void place(const struct epoch_history *history, struct period *next)
{
    const struct collector_state *state = &next->state;
    next->epoch = state->count + (state->is_collecting && !state->count);
    next->is_finished = state->count == 0;
    if (!history->periods.count)
        return;
    const struct period *last = epochs_latest(history);
    next->epoch = last->epoch + collections_since(history, state);
    next->is_finished = !state->is_collecting && shows_finish(last, state);
    memcpy(DETAIL(state)->promoted, DETAIL(&last->state)->promoted, sizeof DETAIL(state)->promoted);
    if (!state->is_collecting)
        note_promotions(history, next);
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
    return blob->serial && blob->serial < DETAIL(&then->state)->promoted[generation] &&
           DETAIL(&then->state)->generations[generation].collections ==
               DETAIL(&now->state)->generations[generation].collections;
}

static uint64_t owned_since(const struct epoch_history *history, const struct code_blob *blob)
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
    struct generation_state before = DETAIL(earlier)->generations[generation];
    struct generation_state after = DETAIL(later)->generations[generation];
    return before.collections == after.collections && before.bytes <= after.bytes &&
           are_untouched_from(generation + 1, earlier, later);
}

static uint64_t owned_until(const struct epoch_history *history, const struct code_blob *blob,
                            uint64_t epoch)
{
    const struct period *then = epochs_quiet(history, epoch);
    if (!then)
        return epoch;
    if (blob->is_immobile) {
        /* It may have died, but while no code is made nothing else runs there. */
        const struct period *alone = then;
        while (blob->serial && then->state.next_serial && alone < epochs_latest(history) &&
               alone[1].state.next_serial == then->state.next_serial)
            alone++;
        return MAX(epoch + 1, alone->epoch) - 1;
    }
    const struct period *now = epochs_quiet(history, UINT64_MAX);
    bool has_stayed =
        now && blob->generation > 0 && was_spared(blob->generation, &then->state, &now->state);
    return has_stayed ? now->epoch : epoch;
}

const struct epoch_rules sbcl_epoch_rules = {true, place, owned_since, owned_until};
