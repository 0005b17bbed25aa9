#include "perf/live/twins.h"

#include "util/clock.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SHORTEST_USUAL_TURN (10 * MILLISECOND)

enum {
    SAMPLES_BEFORE_TURNS = 4,
    TURNS_AFTER_A_SAMPLE = 16,
    LENGTH_PER_COST = 200, /* turns take about this fraction of one CPU */
};

void twins_add(struct twins *twins, const int events[2], const uint64_t ids[2])
{
    for (int i = 0; i < 2 && events[1] >= 0; i++)
        word_map_put(&twins->pair_of_id, ids[i])->number = twins->pairs.count;
    vector_push(&twins->pairs, (struct twin_pair){{events[0], events[1]}});
}

void twins_deinit(struct twins *twins)
{
    vector_each (pair, &twins->pairs)
        for (int i = 0; i < 2 && pair->events[i] >= 0; i++)
            close(pair->events[i]);
    vector_deinit(&twins->pairs);
    vector_deinit(&twins->busy);
    word_map_deinit(&twins->pair_of_id);
}

static void set_event(int event, bool is_on)
{
    if (event >= 0)
        ioctl(event, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/*
 * Between the two calls both events are on after one turn, and both off after the next, which
 * evens out. A thread that is born during a call may miss it, so both are always made.
 */
static void set_pair(const struct twin_pair *pair, bool is_on)
{
    set_event(pair->events[0], is_on && pair->current == 0);
    set_event(pair->events[1], is_on && pair->current == 1);
}

void twins_switch(struct twins *twins, bool is_on)
{
    vector_each (pair, &twins->pairs)
        set_pair(pair, is_on);
}

void twins_hear(struct twins *twins, uint64_t id, uint32_t tid)
{
    __auto_type thread = &twins->threads[tid % COUNTED_THREADS];
    thread->samples = thread->tid == tid ? MIN(thread->samples + 1, SAMPLES_BEFORE_TURNS) : 1;
    thread->tid = tid;
    const union word *index = word_map_find(&twins->pair_of_id, id);
    if (!index || thread->samples < SAMPLES_BEFORE_TURNS)
        return;
    struct twin_pair *pair = &twins->pairs.items[index->number];
    if (!pair->turns_left)
        vector_push(&twins->busy, index->number);
    pair->turns_left = TURNS_AFTER_A_SAMPLE;
}

uint64_t twins_random_time(uint64_t usual)
{
    return usual * 2 / 5 + hash_word(clock_now()) % (usual * 6 / 5);
}

/* A pair's last turn changes nothing, so that no thread that missed a call is left that way. */
static void turn_busy_pairs(struct twins *twins)
{
    size_t kept = 0;
    vector_each (index, &twins->busy) {
        struct twin_pair *pair = &twins->pairs.items[*index];
        if (--pair->turns_left) {
            pair->current ^= 1;
            twins->busy.items[kept++] = *index;
        }
        set_pair(pair, true);
    }
    twins->busy.count = kept;
}

uint64_t twins_usual_turn(struct twins *twins, uint64_t cost)
{
    twins->costs[twins->turns++ % COUNT_OF(twins->costs)] = cost;
    for (size_t i = 0; i < COUNT_OF(twins->costs); i++)
        cost = MIN(cost, twins->costs[i]);
    return MAX(MAX(twins->period, SHORTEST_USUAL_TURN), LENGTH_PER_COST * cost);
}

uint64_t twins_take_turn(struct twins *twins)
{
    if (!twins->busy.count)
        return FOREVER;
    if (clock_now() < twins->next_turn)
        return twins->next_turn;
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    turn_busy_pairs(twins);
    uint64_t usual = twins_usual_turn(twins, clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
    twins->next_turn = clock_now() + twins_random_time(usual);
    return twins->next_turn;
}
