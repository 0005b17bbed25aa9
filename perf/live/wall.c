#include "perf/live/wall.h"

#include "perf/live/sampler.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/vector.h"

#include <errno.h>
#include <stdlib.h>

/* After reading stacks we rest this many times as long, within these bounds. */
#define REST_PER_WORK 50
#define SHORTEST_REST (3 * MILLISECOND)
#define LONGEST_REST (15 * MILLISECOND)
/* A long sleep is passed on in pieces of this length. Less than this is not worth an [unknown]. */
#define PIECE (50 * MILLISECOND)
/* A sleep of this length is hardly ever missed. */
#define LONG_SLEEP (20 * MILLISECOND)

struct sleeper {
    int32_t pid, tid;
    bool is_asleep;
    uint64_t changed;                 /* when it last fell asleep or woke */
    uint64_t accounted;               /* time up to here is owed, or has been passed on */
    int64_t owed[2];                  /* awake and asleep; below 0 if it was paid early */
    uint64_t this_sleep, missed;      /* time asleep that has no stack yet, and so is not owed */
    uint64_t sleep_periods;           /* how many have been paid */
    struct registers registers;       /* when it last left a CPU, if we have the privilege */
    struct sleeping_stack *unchecked; /* the events have not got that far yet */
    struct sleeping_stack *current;   /* of this very sleep */
};

struct wall {
    struct wall_options options;
    uint64_t unplaced_losses; /* samples that were lost, and whose time has not yet come up */
    uint64_t start, end;
    VECTOR(uint64_t) observations; /* their times, from the last that the events have passed */
    uint64_t next_observation;
    bool was_refused;
    struct word_map sleepers; /* by thread */
};

struct wall *wall_create(const struct wall_options *options)
{
    struct wall *wall = allocate(1, sizeof *wall);
    *wall = (struct wall){*options, .start = FOREVER, .end = FOREVER};
    return wall;
}

static void destroy_sleeper(struct sleeper *sleeper)
{
    free(sleeper->unchecked);
    free(sleeper->current);
    free(sleeper);
}

void wall_destroy(struct wall *wall)
{
    if (!wall)
        return;
    word_map_each (entry, &wall->sleepers)
        destroy_sleeper(entry->value.pointer);
    word_map_deinit(&wall->sleepers);
    vector_deinit(&wall->observations);
    free(wall);
}

void wall_set_span(struct wall *wall, uint64_t start, uint64_t end)
{
    wall->start = start;
    wall->end = end;
}

bool wall_was_refused(const struct wall *wall)
{
    return wall->was_refused;
}

static void observe(struct wall *wall, struct sleeper *sleeper)
{
    const struct wall_options *options = &wall->options;
    struct second_stack_place place = {0};
    if (options->find_second_stack)
        place = options->find_second_stack(options->context, sleeper->pid, sleeper->tid);
    sleeper->unchecked = sleeping_stack_read(sleeper->pid, sleeper->tid, place);
    wall->was_refused |= errno == EACCES || errno == EPERM;
}

void wall_observe(struct wall *wall)
{
    uint64_t now = clock_now();
    if (now < wall->start || now > wall->end || now < wall->next_observation)
        return;
    word_map_each (entry, &wall->sleepers) {
        struct sleeper *sleeper = entry->value.pointer;
        if (!sleeper->current && !sleeper->unchecked)
            observe(wall, sleeper);
    }
    vector_push(&wall->observations, now);
    uint64_t rest = REST_PER_WORK * (clock_now() - now);
    wall->next_observation = now + MAX(SHORTEST_REST, MIN(rest, LONGEST_REST));
}

/* Brings SLEEPER, which has not changed its state meanwhile, up to TIME. */
static void account(const struct wall *wall, struct sleeper *sleeper, uint64_t time)
{
    const struct sleeping_stack *seen = sleeper->unchecked;
    if (seen && seen->from <= time) {
        if (sleeper->is_asleep && sleeper->changed <= seen->from && seen->to <= time)
            sleeper->current = TAKE(sleeper->unchecked);
        free(TAKE(sleeper->unchecked));
    }
    uint64_t from = MAX(sleeper->accounted, wall->start);
    uint64_t to = MIN(time, wall->end);
    if (to <= from)
        return;
    if (sleeper->is_asleep)
        sleeper->this_sleep += to - from;
    else
        sleeper->owed[false] += (int64_t)(to - from);
    sleeper->accounted = to;
}

static struct error *pass_on(const struct wall *wall, const struct event *event)
{
    return wall->options.next.accept(wall->options.next.context, event);
}

/*
 * The time of a lost sample is owed to its thread like any other time awake, and the kernel does
 * not say which thread that was. So it is taken from the next that is owed more than KEPT periods.
 */
static struct error *pay_losses(struct wall *wall, struct sleeper *sleeper, uint64_t time,
                                uint64_t kept)
{
    uint64_t periods = (uint64_t)MAX(sleeper->owed[false], 0) / wall->options.period;
    uint64_t lost = MIN(periods - MIN(periods, kept), wall->unplaced_losses);
    if (!lost)
        return NULL;
    wall->unplaced_losses -= lost;
    sleeper->owed[false] -= (int64_t)(lost * wall->options.period);
    return pass_on(wall,
                   &(struct event){EVENT_LOST, time, sleeper->pid, sleeper->tid, .lost = lost});
}

/*
 * To pay whenever a whole period is owed would favour one place in work that has the same period.
 * So a CPU sample that comes a little early counts all the same, and each period asleep falls due
 * at a random point within it.
 */
static uint64_t periods_due(const struct wall *wall, const struct sleeper *sleeper, bool is_asleep)
{
    if (sleeper->owed[is_asleep] <= 0)
        return 0;
    uint64_t owed = (uint64_t)sleeper->owed[is_asleep], period = wall->options.period;
    uint64_t whole = owed / period;
    if (!is_asleep)
        return MAX(whole, 1);
    uint64_t point = hash_pair((uint64_t)sleeper->tid, sleeper->sleep_periods + whole) % period;
    return whole + (owed % period > point);
}

/* Passes on SAMPLE for as many periods as are due in its state. */
static struct error *pay(const struct wall *wall, struct sleeper *sleeper, uint64_t time,
                         const struct sample *sample)
{
    uint64_t count = MIN(periods_due(wall, sleeper, sample->is_asleep), UINT32_MAX);
    if (!count)
        return NULL;
    sleeper->owed[sample->is_asleep] -= (int64_t)(count * wall->options.period);
    sleeper->sleep_periods += sample->is_asleep ? count : 0;
    struct event event = {EVENT_SAMPLE, time, sleeper->pid, sleeper->tid, .sample = *sample};
    event.sample.period = wall->options.period;
    event.sample.repeats = (uint32_t)(count - 1);
    return pass_on(wall, &event);
}

/* Returns how many observations came before TIME. */
static size_t observations_before(const struct wall *wall, uint64_t time)
{
    size_t count = 0;
    while (count < wall->observations.count && wall->observations.items[count] < time)
        count++;
    return count;
}

/*
 * Returns the time that goes to the stack of the current sleep, at TIME. A long sleep gets its own.
 * Of short ones we see only some, so each observation gives the one that it meets the short sleeps
 * up to that moment. If it also kept its rest, the longer would gain from the shorter.
 */
static uint64_t claim_sleep(const struct wall *wall, struct sleeper *sleeper, uint64_t time)
{
    uint64_t claimed = sleeper->this_sleep;
    sleeper->this_sleep = 0;
    size_t count = observations_before(wall, time);
    if (time - sleeper->changed >= LONG_SLEEP || !count)
        return claimed;
    uint64_t rest = MIN(time - wall->observations.items[count - 1], claimed);
    claimed += sleeper->missed - rest;
    sleeper->missed = rest;
    return claimed;
}

static struct error *pay_sleep(const struct wall *wall, struct sleeper *sleeper, uint64_t time)
{
    const struct sleeping_stack *seen = sleeper->current;
    if (!seen)
        return NULL;
    sleeper->owed[true] += (int64_t)claim_sleep(wall, sleeper, time);
    unsigned sp = processor_of(MACHINE_HOST)->stack_pointer;
    struct registers registers = sleeper->registers;
    if (registers.pc != seen->pc || registers.values[sp] != seen->window.start) {
        registers = (struct registers){.pc = seen->pc};
        registers_set(&registers, sp, seen->window.start);
    }
    return pay(wall, sleeper, time,
               &(struct sample){.is_asleep = true,
                                .user = {&seen->pc, 1},
                                .registers = &registers,
                                .stack = seen->window,
                                .second_stack = seen->second.window.size ? &seen->second : NULL});
}

/* Time for which no stack was seen goes on as samples without frames. */
static struct error *pay_all(struct wall *wall, struct sleeper *sleeper, uint64_t time)
{
    TRY(pay_sleep(wall, sleeper, time));
    TRY(pay_losses(wall, sleeper, time, 0));
    sleeper->owed[true] += (int64_t)(sleeper->missed + sleeper->this_sleep);
    sleeper->missed = sleeper->this_sleep = 0;
    for (int is_asleep = 0; is_asleep < 2; is_asleep++)
        if (sleeper->owed[is_asleep] >= (int64_t)MAX(PIECE, wall->options.period))
            TRY(pay(wall, sleeper, time, &(struct sample){.is_asleep = is_asleep}));
    return NULL;
}

static struct error *change_state(const struct wall *wall, struct sleeper *sleeper, uint64_t time,
                                  bool is_asleep)
{
    struct error *error = pay_sleep(wall, sleeper, time);
    free(TAKE(sleeper->current));
    /* A long sleep that was missed after all goes with the next. */
    if (sleeper->is_asleep && time - sleeper->changed < LONG_SLEEP) {
        sleeper->missed += sleeper->this_sleep;
        sleeper->this_sleep = 0;
    }
    sleeper->is_asleep = is_asleep;
    sleeper->changed = time;
    return error;
}

/* A thread that was there before us is taken to be asleep until it shows otherwise. */
static struct sleeper *sleeper_of(struct wall *wall, const struct event *event)
{
    union word *slot = word_map_put(&wall->sleepers, (uint64_t)event->tid);
    if (!slot->pointer) {
        struct sleeper *sleeper = slot->pointer = allocate(1, sizeof *sleeper);
        *sleeper = (struct sleeper){event->pid, event->tid, .accounted = event->time,
                                    .is_asleep = event->type != EVENT_FORK};
    }
    return slot->pointer;
}

static struct error *accept_event(void *context, const struct event *event)
{
    struct wall *wall = context;
    if (event->type == EVENT_LOST) {
        wall->unplaced_losses += event->counter == COUNTER_SAMPLES ? event->lost : 0;
        return NULL;
    }
    if (event->type == EVENT_MAPPING || event->type == EVENT_THROTTLE)
        return pass_on(wall, event);

    struct sleeper *sleeper = sleeper_of(wall, event);
    bool is_running = event->type == EVENT_SAMPLE || event->type == EVENT_EXIT ||
                      (event->type == EVENT_SWITCH && event->context_switch.is_out);
    /* With no switch in between, it has been awake all along. */
    if (is_running && sleeper->is_asleep && !sleeper->current)
        sleeper->is_asleep = false;
    account(wall, sleeper, event->time);

    if (event->type == EVENT_SWITCH)
        return change_state(wall, sleeper, event->time,
                            event->context_switch.is_out && !event->context_switch.is_preempted);
    if (event->type == EVENT_SAMPLE && event->counter == COUNTER_SWITCHES) {
        if (event->sample.registers)
            sleeper->registers = *event->sample.registers;
        return NULL;
    }
    if (event->type == EVENT_SAMPLE) {
        if (sleeper->is_asleep)
            TRY(change_state(wall, sleeper, event->time, false));
        TRY(pay_losses(wall, sleeper, event->time, 1));
        return pay(wall, sleeper, event->time, &event->sample);
    }
    if (event->type == EVENT_EXIT) {
        TRY(pay_all(wall, sleeper, event->time));
        word_map_remove(&wall->sleepers, (uint64_t)event->tid);
        destroy_sleeper(sleeper);
    }
    return pass_on(wall, event);
}

struct event_sink wall_sink(struct wall *wall)
{
    return (struct event_sink){accept_event, wall};
}

struct error *wall_advance(struct wall *wall, uint64_t time, bool is_final)
{
    word_map_each (entry, &wall->sleepers) {
        struct sleeper *sleeper = entry->value.pointer;
        bool is_being_read = sleeper->unchecked && time < sleeper->unchecked->to;
        if (!is_being_read || is_final)
            account(wall, sleeper, time);
        if (is_final)
            TRY(pay_all(wall, sleeper, time));
        else if (sleeper->this_sleep >= PIECE)
            TRY(pay_sleep(wall, sleeper, time));
    }
    size_t passed = observations_before(wall, time);
    if (passed > 1) {
        wall->observations.count -= passed - 1;
        memmove(wall->observations.items, wall->observations.items + passed - 1,
                wall->observations.count * sizeof(uint64_t));
    }
    return NULL;
}
