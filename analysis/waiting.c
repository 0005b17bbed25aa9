#include "analysis/waiting.h"

#include "profile/label.h"

enum { SOLE_HOLDER_PERCENT = 80 };

/* For one waiter: the samples with a known holder, and the most that one holder has. */
struct holding {
    uint64_t known, most;
};

struct builder {
    struct waiting waiting;
    struct word_map waiters[2]; /* the busy and the idle: (unit, wait) -> its index + 1 */
    struct word_map holders;    /* (busy waiter, unit) -> samples */
    VECTOR(struct holding) holdings;
};

static void add_holder(struct builder *builder, size_t index, uint32_t unit, uint64_t count)
{
    while (builder->holdings.count <= index)
        vector_push(&builder->holdings, (struct holding){0});
    struct holding *holding = &builder->holdings.items[index];
    struct waiter *waiter = &builder->waiting.busy.items[index];
    union word *sum = word_map_put(&builder->holders, (uint64_t)index << 32 | unit);
    sum->number = amount_sum(sum->number, count);
    holding->known = amount_sum(holding->known, count);
    if (sum->number > holding->most) {
        holding->most = sum->number;
        waiter->holder = unit;
    }
    waiter->shares_holder =
        100 * (double)holding->most < SOLE_HOLDER_PERCENT * (double)holding->known;
}

static void add_tally(struct builder *builder, const struct profile *profile,
                      const struct own_time *own, const struct tally *tally)
{
    enum wait_kind kind = label_wait(profile, tally->labels);
    if (kind == WAIT_KINDS)
        return;
    bool is_idle = own_time_is_idle(own, profile, tally);
    struct waiting *waiting = &builder->waiting;
    __auto_type list = is_idle ? &waiting->idle : &waiting->busy;
    struct waiter first = {own->charges[tally->stack].unit,
                           label_find(profile, tally->labels, LABEL_WAIT)->text, kind,
                           .holder = NO_INDEX};
    union word *known =
        word_map_put(&builder->waiters[is_idle], hash_pair(first.unit, (uintptr_t)first.wait));
    if (!known->number) {
        vector_push(list, first);
        known->number = list->count;
    }
    amount_add(&list->items[known->number - 1].amount, amount_of(tally));
    amount_add(is_idle ? &waiting->idle_total : &waiting->by_kind[kind], amount_of(tally));
    const struct label *holder = label_find(profile, tally->labels, LABEL_HOLDER);
    if (!is_idle && holder && !holder->text)
        add_holder(builder, known->number - 1, own->charges[holder->stack].unit, tally->count);
}

static int compare_waiters(const void *first, const void *second)
{
    const struct waiter *a = first, *b = second;
    return amount_compare(a->amount, b->amount) ?: COMPARE(a->unit, b->unit) ?: strcmp(a->wait, b->wait);
}

struct waiting waiting_of(const struct profile *profile, const struct own_time *own)
{
    struct builder builder = {0};
    vector_each (tally, &profile->tallies)
        add_tally(&builder, profile, own, tally);
    word_map_deinit(&builder.waiters[false]);
    word_map_deinit(&builder.waiters[true]);
    word_map_deinit(&builder.holders);
    vector_deinit(&builder.holdings);
    vector_sort(&builder.waiting.busy, compare_waiters);
    vector_sort(&builder.waiting.idle, compare_waiters);
    return builder.waiting;
}

void waiting_deinit(struct waiting *waiting)
{
    vector_deinit(&waiting->busy);
    vector_deinit(&waiting->idle);
}
