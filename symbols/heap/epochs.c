#include "symbols/heap/epochs.h"

#include <string.h>

enum { MAX_PERIODS = 4096 };

void epochs_deinit(struct epoch_history *history)
{
    vector_deinit(&history->periods);
}

const struct period *epochs_quiet(const struct epoch_history *history, uint64_t epoch)
{
    for (size_t i = history->periods.count; i-- > 0;) {
        const struct period *period = &history->periods.items[i];
        if (!period->state.is_collecting && period->epoch <= epoch)
            return period;
    }
    return NULL;
}

void epochs_observe(struct epoch_history *history, const struct collector_state *state,
                    uint64_t before, uint64_t after)
{
    struct period next = {after, before, .state = *state};
    history->rules->place(history, &next);
    if (history->periods.count) {
        struct period *last = vector_last(&history->periods);
        if (next.epoch == last->epoch && state->is_collecting == last->state.is_collecting &&
            state->next_serial == last->state.next_serial) {
            last->to = before;
            last->is_finished = next.is_finished;
            return;
        }
    }
    vector_push(&history->periods, next);
    if (history->periods.count == MAX_PERIODS) {
        history->periods.count = MAX_PERIODS / 2;
        memmove(history->periods.items, history->periods.items + MAX_PERIODS / 2,
                MAX_PERIODS / 2 * sizeof next);
    }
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
    bool is_mixed = before->state.is_collecting && !history->rules->pins_stacks;
    *span = (struct epoch_span){
        .first = before->from <= time ? before->epoch - is_mixed : 0,
        .last = epochs_reached(history, after),
        .next_serial = after->state.next_serial,
    };
    return true;
}
