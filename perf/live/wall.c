#include "perf/live/wall.h"

#include "perf/live/sampling.h"
#include "util/hash.h"
#include "util/vector.h"

#include <math.h>
#include <string.h>

/* A long absence is passed on in pieces of this length, which grow with the run. */
#define PIECE (50 * MILLISECOND)
#define LONGEST_PIECE SECOND
/* Up to this much between a wake-up and a CPU is part of any sleep. */
#define WAKE_UP (MILLISECOND / 10)
/* If we wake this late, the machine has stalled. A thread may get going half as long before us. */
#define STALL MILLISECOND
#define FIRST_CLASS_LIMIT (MILLISECOND / 16)
/* What short absences are owed beyond this is no chance: they cannot be seen. */
#define LARGEST_DEBT (2 * PIECE)

enum {
    CLASSES = 6, /* each is 4 times as long as the one before */
    PIECES_OF_A_RUN = 128,
    PRIOR_LOOKS = 4,
    REMEMBERED_LOOKS = 128,
    LARGEST_FACTOR = 4, /* by which a look may stand for more than its round */
    EVENING_LOOKS = 8,
    SPARE_PERIODS = 4, /* that a thread's clocks may have begun */
};

enum state { RUNNING, ASLEEP, PREEMPTED };

/* Looks in a row that found the same. `owned_from` and `owned_to` are their first and last round.
 */
struct sighting {
    struct wait wait;
    uint64_t count, end;
};

struct tracked {
    int32_t pid, tid;
    enum state state;
    bool is_assumed;             /* it was there before us, and has shown no state yet */
    uint64_t changed, accounted; /* when it got its state; up to when that has been counted */
    struct registers registers;  /* when it last left a CPU, if we have the privilege */

    VECTOR(struct sighting) sightings; /* of this absence */
    struct sleeping_stack *stack;

    int64_t unseen; /* time on a CPU, less that of its samples */
    uint64_t samples;
    bool has_sample;           /* since it last slept */
    uint64_t preempted;        /* time for its next sample */
    int64_t debts[2][CLASSES]; /* what its short absences are owed */
};

struct wall {
    struct wall_options options;
    uint64_t start, end;
    struct word_map threads;
    VECTOR(struct look) looks; /* one of no thread is a stall */
    size_t next_look;
    uint64_t interval;
    uint64_t stalled; /* when the last stall began */
    struct stratum {
        double rounds, looks; /* that its absences lasted; that hit them */
    } strata[2][CLASSES];
    int64_t unseen, owed; /* of the threads that have ended */
    uint64_t samples;     /* of those */
    uint64_t unplaced_losses, unseen_samples;
    uint64_t dice;
    struct error *error;
};

struct wall *wall_create(const struct wall_options *options)
{
    struct wall *wall = allocate(1, sizeof *wall);
    *wall = (struct wall){*options, FOREVER, FOREVER, .interval = options->period};
    return wall;
}

static void destroy_thread(struct tracked *thread)
{
    vector_deinit(&thread->sightings);
    free(thread->stack);
    free(thread);
}

void wall_destroy(struct wall *wall)
{
    if (!wall)
        return;
    word_map_each (entry, &wall->threads)
        destroy_thread(entry->value.pointer);
    word_map_deinit(&wall->threads);
    for (size_t i = wall->next_look; i < wall->looks.count; i++)
        free(wall->looks.items[i].stack);
    vector_deinit(&wall->looks);
    free(wall);
}

void wall_set_span(struct wall *wall, uint64_t start, uint64_t end)
{
    wall->start = start;
    wall->end = end;
}

void wall_add_look(struct wall *wall, const struct look *look, uint64_t interval)
{
    vector_push(&wall->looks, *look);
    wall->interval = interval;
}

void wall_add_waking(struct wall *wall, uint64_t due, uint64_t woke)
{
    if (woke >= due + STALL)
        vector_push(&wall->looks, (struct look){.round = due, .end = woke - STALL / 2});
}

uint64_t wall_take_unseen(struct wall *wall)
{
    uint64_t count = wall->unseen_samples;
    wall->unseen_samples = 0;
    return count;
}

static void pass_on(struct wall *wall, const struct event *event)
{
    wall->error = wall->error ?: wall->options.next.accept(wall->options.next.context, event);
}

/* Passes on SAMPLE for AMOUNT, rounded at random to whole periods. Returns what that came to. */
static uint64_t pay(struct wall *wall, const struct tracked *thread, uint64_t time,
                    struct sample sample, const struct wait *wait, uint64_t amount)
{
    uint64_t period = wall->options.period;
    uint64_t rounded = (amount + hash_word(++wall->dice) % period) / period;
    uint64_t count = MIN(rounded, UINT32_MAX);
    sample.period = period;
    sample.repeats = (uint32_t)count - 1;
    sample.wait = wait;
    if (count)
        pass_on(wall,
                &(struct event){EVENT_SAMPLE, time, thread->pid, thread->tid, .sample = sample});
    return count * period;
}

static uint64_t pay_unknown(struct wall *wall, const struct tracked *thread, uint64_t time,
                            enum wait_kind kind, uint64_t amount)
{
    return pay(wall, thread, time, (struct sample){.is_asleep = kind != WAIT_RUNNING},
               &(struct wait){kind}, amount);
}

static struct sample sample_of_absence(const struct tracked *thread)
{
    if (!thread->stack)
        return (struct sample){.is_asleep = true};
    struct sample sample = sleeping_stack_sample(thread->stack);
    if (thread->registers.pc == sample.registers->pc &&
        thread->registers.values[processor_of(MACHINE_HOST)->stack_pointer] == sample.stack.start)
        sample.registers = &thread->registers;
    return sample;
}

/* The time up to TIME that counts, and has not been counted. */
static uint64_t uncounted(const struct wall *wall, const struct tracked *thread, uint64_t time)
{
    uint64_t from = MAX(thread->accounted, wall->start), to = MIN(time, wall->end);
    return to - MIN(from, to);
}

static uint64_t count_until(const struct wall *wall, struct tracked *thread, uint64_t time)
{
    uint64_t amount = uncounted(wall, thread, time);
    thread->accounted = MAX(thread->accounted, time);
    return amount;
}

/*
 * Passes on what *UNSEEN has beyond chance. The kernel does not say whose samples it has lost, so
 * they are taken to be these. A CPU's clock hits a thread's short turns at random.
 */
static void pay_unseen(struct wall *wall, const struct tracked *thread, uint64_t time,
                       int64_t *unseen, uint64_t samples)
{
    int64_t period = (int64_t)wall->options.period;
    int64_t spare = wall->options.has_cpu_clocks ? 3 * (int64_t)sqrt((double)samples) : 0;
    uint64_t lost = MIN((uint64_t)MAX(*unseen / period, 0), wall->unplaced_losses);
    if (lost)
        pass_on(wall, &(struct event){EVENT_LOST, time, thread->pid, thread->tid, .lost = lost});
    wall->unplaced_losses -= lost;
    *unseen -= (int64_t)lost * period;
    int64_t excess = *unseen / period - SPARE_PERIODS - spare;
    if (excess <= 0)
        return;
    *unseen -= (int64_t)pay_unknown(wall, thread, time, WAIT_RUNNING, (uint64_t)(excess * period));
    wall->unseen_samples += (uint64_t)excess;
}

/* Each sighting holds until the next, and the last stays for what is yet to come. */
static void pay_long_absence(struct wall *wall, struct tracked *thread, uint64_t time)
{
    struct sighting *sightings = thread->sightings.items;
    size_t count = thread->sightings.count;
    if (!count) {
        pay_unknown(wall, thread, time, thread->state == ASLEEP ? WAIT_OTHER : WAIT_RUNNABLE,
                    count_until(wall, thread, time));
        return;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t until = i + 1 < count ? sightings[i + 1].wait.owned_from : time;
        pay(wall, thread, until, sample_of_absence(thread), &sightings[i].wait,
            count_until(wall, thread, until));
    }
    sightings[0] = sightings[count - 1];
    thread->sightings.count = 1;
}

static size_t class_of(uint64_t length)
{
    size_t class = 0;
    for (uint64_t limit = FIRST_CLASS_LIMIT; length >= limit && class + 1 < CLASSES; limit *= 4)
        class += 1;
    return class;
}

/* One that has woken unseen has no stack. Its class is no clue: the wait for a CPU made its length.
 */
static void pay_sighting(struct wall *wall, struct tracked *thread, struct sighting *sighting,
                         double weight, int64_t *debt)
{
    double share = (double)MIN(sighting->count, EVENING_LOOKS) / EVENING_LOOKS;
    uint64_t amount = (uint64_t)fmax(weight * (double)sighting->count + share * (double)*debt, 0);
    sighting->wait.is_brief = true;
    *debt -= (int64_t)pay(wall, thread, sighting->wait.owned_from, sample_of_absence(thread),
                          &sighting->wait, amount);
}

static void pay_short_absence(struct wall *wall, struct tracked *thread, uint64_t time)
{
    size_t class = class_of(time - thread->changed);
    struct stratum *stratum = &wall->strata[thread->state == ASLEEP][class];
    int64_t *debt = &thread->debts[thread->state == ASLEEP][class];
    double factor = (stratum->rounds + PRIOR_LOOKS) / (stratum->looks + PRIOR_LOOKS);
    double weight = fmin(factor, LARGEST_FACTOR) * (double)wall->interval;
    vector_each (sighting, &thread->sightings) {
        sighting->count -= thread->state == ASLEEP && sighting->wait.kind == WAIT_RUNNABLE &&
                           time - sighting->end < WAKE_UP;
        if (sighting->count)
            pay_sighting(wall, thread, sighting, weight, debt);
        stratum->looks += (double)sighting->count;
    }
    uint64_t amount = count_until(wall, thread, time);
    stratum->rounds += (double)amount / (double)wall->interval;
    if (stratum->looks > REMEMBERED_LOOKS)
        *stratum = (struct stratum){stratum->rounds / 2, stratum->looks / 2};
    *debt += (int64_t)amount;
    if (*debt > (int64_t)MAX(LARGEST_DEBT, EVENING_LOOKS * wall->options.period))
        *debt -= (int64_t)pay_unknown(wall, thread, time,
                                      thread->state == ASLEEP ? WAIT_OTHER : WAIT_RUNNABLE,
                                      (uint64_t)*debt / 2);
}

static bool is_long(const struct wall *wall, const struct tracked *thread, uint64_t time)
{
    return thread->is_assumed || thread->accounted > thread->changed ||
           thread->changed < wall->stalled ||
           time - thread->changed >= long_absence(wall->interval);
}

static bool has_registers(const struct tracked *thread)
{
    return thread->registers.known;
}

static bool was_interrupted(const struct tracked *thread)
{
    return thread->state == PREEMPTED &&
           !(has_registers(thread) && processor_of(MACHINE_HOST)->is_in_call(&thread->registers));
}

static void give_up_preempted(struct wall *wall, struct tracked *thread, uint64_t time)
{
    pay_unknown(wall, thread, time, WAIT_RUNNABLE, thread->preempted);
    thread->preempted = 0;
}

static void change_state(struct wall *wall, struct tracked *thread, uint64_t time, enum state state)
{
    time = MAX(time, thread->changed);
    if (thread->state == RUNNING) {
        thread->unseen += (int64_t)count_until(wall, thread, time);
        pay_unseen(wall, thread, time, &thread->unseen, thread->samples);
    } else if (was_interrupted(thread)) {
        thread->preempted += count_until(wall, thread, time);
        if (!has_registers(thread) && !thread->has_sample)
            give_up_preempted(wall, thread, time);
    } else if (is_long(wall, thread, time)) {
        pay_long_absence(wall, thread, time);
    } else {
        pay_short_absence(wall, thread, time);
    }
    if (state == ASLEEP && !has_registers(thread))
        give_up_preempted(wall, thread, time);
    thread->has_sample &= state != ASLEEP;
    thread->sightings.count = 0;
    free(TAKE(thread->stack));
    thread->state = state;
    thread->is_assumed = false;
    thread->changed = thread->accounted = time;
}

/* All events up to the look's end have come. It holds if the thread was away since its round. */
static void accept_look(struct wall *wall, struct look *look)
{
    if (!look->tid) {
        wall->stalled = look->round;
        return;
    }
    AUTO_FREE struct sleeping_stack *stack = look->stack;
    struct tracked *thread = word_map_pointer(&wall->threads, (uint64_t)look->tid);
    if (!thread || thread->state == RUNNING || was_interrupted(thread) ||
        thread->changed > look->round)
        return;
    if (stack) {
        free(thread->stack);
        thread->stack = TAKE(stack);
    }
    if (!thread->stack && look->wait.kind != WAIT_RUNNABLE)
        return;
    struct sighting *last = thread->sightings.count ? vector_last(&thread->sightings) : NULL;
    bool is_new = !last || last->wait.kind != look->wait.kind ||
                  last->wait.object != look->wait.object || last->wait.owner != look->wait.owner;
    if (is_new) {
        look->wait.owned_from = look->round;
        vector_push(&thread->sightings, (struct sighting){look->wait});
        last = vector_last(&thread->sightings);
    }
    last->wait.owned_to = look->round;
    last->end = look->end;
    last->count++;
    /* A lock's holder is told by its samples of about that time, so this does not wait. */
    if (thread->stack && is_long(wall, thread, look->round) && look->wait.kind == WAIT_LOCK &&
        (is_new || uncounted(wall, thread, look->round) >= PIECE / 8))
        pay_long_absence(wall, thread, look->round);
}

static void accept_looks_before(struct wall *wall, uint64_t time)
{
    while (wall->next_look < wall->looks.count && wall->looks.items[wall->next_look].end < time)
        accept_look(wall, &wall->looks.items[wall->next_look++]);
}

static void accept_cpu_sample(struct wall *wall, struct tracked *thread, const struct event *event)
{
    if (thread->state != RUNNING)
        change_state(wall, thread, event->time, RUNNING);
    uint64_t count = 1 + (uint64_t)event->sample.repeats;
    thread->samples += count;
    thread->unseen += (int64_t)count_until(wall, thread, event->time) -
                      (int64_t)pay(wall, thread, event->time, event->sample,
                                   &(struct wait){WAIT_RUNNING}, count * wall->options.period);
    pay(wall, thread, event->time, event->sample, &(struct wait){WAIT_RUNNABLE}, thread->preempted);
    thread->preempted = 0;
    thread->has_sample = true;
    pay_unseen(wall, thread, event->time, &thread->unseen, thread->samples);
}

/* What one thread has got too much or too little is mostly chance, so the ended ones pool it. */
static void close_accounts(struct wall *wall, struct tracked *thread, uint64_t time)
{
    change_state(wall, thread, time, RUNNING);
    for (size_t i = 0; i < (size_t)2 * CLASSES; i++)
        wall->owed += thread->debts[i / CLASSES][i % CLASSES];
    memset(thread->debts, 0, sizeof thread->debts);
    give_up_preempted(wall, thread, time);
    wall->owed = MAX(wall->owed, -(int64_t)LARGEST_DEBT);
    if (wall->owed > (int64_t)MAX(PIECE, wall->options.period))
        wall->owed -= (int64_t)pay_unknown(wall, thread, time, WAIT_OTHER, (uint64_t)wall->owed);
    wall->unseen += thread->unseen;
    wall->samples += thread->samples;
    thread->unseen = 0;
    pay_unseen(wall, thread, time, &wall->unseen, wall->samples);
}

/* A thread that was there before us is taken to be asleep, and a new one waits for its first turn.
 */
static struct tracked *thread_of(struct wall *wall, const struct event *event)
{
    union word *slot = word_map_put(&wall->threads, (uint64_t)event->tid);
    if (!slot->pointer) {
        bool is_new = event->type == EVENT_FORK;
        struct tracked *thread = slot->pointer = allocate(1, sizeof *thread);
        *thread = (struct tracked){event->pid, event->tid,  is_new ? PREEMPTED : ASLEEP,
                                   !is_new,    event->time, event->time};
    }
    return slot->pointer;
}

static void accept_of_thread(struct wall *wall, const struct event *event)
{
    struct tracked *thread = thread_of(wall, event);
    bool is_out = event->type == EVENT_SWITCH && event->context_switch.is_out;
    /* With no switch in between, it has been on a CPU all along. */
    if ((is_out || event->type == EVENT_SAMPLE || event->type == EVENT_EXIT) && !thread->stack)
        thread->state = RUNNING;
    if (event->type == EVENT_SWITCH) {
        change_state(wall, thread, event->time,
                     !is_out                              ? RUNNING
                     : event->context_switch.is_preempted ? PREEMPTED
                                                          : ASLEEP);
    } else if (event->type == EVENT_SAMPLE && event->counter == COUNTER_SWITCHES) {
        if (event->sample.registers)
            thread->registers = *event->sample.registers;
    } else if (event->type == EVENT_SAMPLE) {
        accept_cpu_sample(wall, thread, event);
    } else {
        if (event->type == EVENT_EXIT) {
            close_accounts(wall, thread, event->time);
            word_map_remove(&wall->threads, (uint64_t)event->tid);
            destroy_thread(thread);
        }
        pass_on(wall, event);
    }
}

static struct error *accept_event(void *context, const struct event *event)
{
    struct wall *wall = context;
    accept_looks_before(wall, event->time);
    if (event->type == EVENT_LOST)
        wall->unplaced_losses += event->counter == COUNTER_SAMPLES ? event->lost : 0;
    else if (event->type == EVENT_MAPPING || event->type == EVENT_THROTTLE)
        pass_on(wall, event);
    else
        accept_of_thread(wall, event);
    return TAKE(wall->error);
}

struct event_sink wall_sink(struct wall *wall)
{
    return (struct event_sink){accept_event, wall};
}

struct error *wall_advance(struct wall *wall, uint64_t time, bool is_final)
{
    accept_looks_before(wall, time);
    if (wall->next_look) {
        wall->looks.count -= wall->next_look;
        memmove(wall->looks.items, wall->looks.items + wall->next_look,
                wall->looks.count * sizeof *wall->looks.items);
        wall->next_look = 0;
    }
    uint64_t piece =
        MIN(MAX(PIECE, (time - MIN(time, wall->start)) / PIECES_OF_A_RUN), LONGEST_PIECE);
    word_map_each (entry, &wall->threads) {
        struct tracked *thread = entry->value.pointer;
        if (is_final)
            close_accounts(wall, thread, MIN(time, wall->end));
        else if (thread->state != RUNNING && is_long(wall, thread, MAX(time, thread->changed)) &&
                 uncounted(wall, thread, time) >= (thread->stack ? piece : LONGEST_PIECE))
            pay_long_absence(wall, thread, time);
    }
    return TAKE(wall->error);
}
