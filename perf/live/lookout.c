#include "perf/live/lookout.h"

#include "perf/live/twins.h"
#include "util/blocking.h"
#include "util/file.h"

#define SHORTEST_INTERVAL MILLISECOND
#define LONGEST_INTERVAL (30 * MILLISECOND)
/* What it takes to wake for a round, which we cannot clock. */
#define WAKING_COST (MILLISECOND / 50)
/* A lock's owner is read at least this often. */
#define OWNER_INTERVAL (10 * MILLISECOND)

enum {
    INTERVAL_PER_COST = 60, /* rounds take about this fraction of one CPU */
    COST_SMOOTHING = 32,
    AGE_PER_PAUSE = 8, /* a long absence is looked at ever less often */
    MOST_OPEN_FILES = 256,
};

struct watched {
    int32_t pid, tid;
    int descriptor;
    uint64_t changed; /* when it last left a CPU or got one; 0 if that was before we knew it */
    bool is_away, is_preempted;
    struct {
        uint64_t time, sp, pc;
        bool is_in_call;
    } left; /* with privilege: where it last left a CPU */

    /* Of this absence. */
    uint64_t next_look;
    uint64_t read_sp, read_pc; /* of the stack that was read; 0 if none was */
    struct wait wait;
};

struct lookout {
    struct lookout_options options;
    struct word_map threads;
    uint64_t cost, next_round;
    bool was_refused;
    struct listeners listeners;
    VECTOR(struct futex {
        int32_t pid;
        uint64_t address;
        struct wait wait;
    })
    futexes; /* those of this round */
};

struct lookout *lookout_create(const struct lookout_options *options)
{
    struct lookout *lookout = allocate(1, sizeof *lookout);
    lookout->options = *options;
    return lookout;
}

static void forget(struct lookout *lookout, int32_t tid)
{
    AUTO_FREE struct watched *thread = word_map_pointer(&lookout->threads, (uint64_t)tid);
    if (thread)
        close_indirect(&thread->descriptor);
    word_map_remove(&lookout->threads, (uint64_t)tid);
}

void lookout_destroy(struct lookout *lookout)
{
    if (!lookout)
        return;
    word_map_each (entry, &lookout->threads) {
        AUTO_FREE struct watched *thread = entry->value.pointer;
        close_indirect(&thread->descriptor);
    }
    word_map_deinit(&lookout->threads);
    listeners_deinit(&lookout->listeners);
    vector_deinit(&lookout->futexes);
    free(lookout);
}

/* A thread of which no switch is known may well be asleep. */
static struct watched *thread_of(struct lookout *lookout, const struct event *event)
{
    union word *slot = word_map_put(&lookout->threads, (uint64_t)event->tid);
    if (!slot->pointer)
        slot->pointer = copy_bytes(&(struct watched){event->pid, event->tid, -1, .is_away = true},
                                   sizeof(struct watched));
    return slot->pointer;
}

void lookout_glimpse(struct lookout *lookout, const struct event *event)
{
    struct watched *thread = thread_of(lookout, event);
    const struct processor *processor = processor_of(MACHINE_HOST);
    if (event->type == EVENT_SWITCH && event->time >= thread->changed) {
        thread->changed = event->time;
        thread->is_away = event->context_switch.is_out;
        thread->is_preempted = event->context_switch.is_preempted;
        thread->next_look = thread->read_sp = 0;
    } else if (event->type == EVENT_SAMPLE && event->sample.registers &&
               event->time >= thread->left.time) {
        const struct registers *registers = event->sample.registers;
        thread->left =
            (typeof(thread->left)){event->time, registers->values[processor->stack_pointer],
                                   registers->pc, processor->is_in_call(registers)};
    }
}

void lookout_follow(struct lookout *lookout, const struct event *event)
{
    if (event->type == EVENT_EXIT)
        forget(lookout, event->tid);
    else if (event->type == EVENT_FORK || event->type == EVENT_NAME)
        thread_of(lookout, event);
}

uint64_t lookout_next_round(const struct lookout *lookout)
{
    return lookout->next_round;
}

uint64_t lookout_interval(const struct lookout *lookout)
{
    uint64_t wanted = MAX(INTERVAL_PER_COST * (lookout->cost + WAKING_COST), SHORTEST_INTERVAL);
    return MIN(MAX(wanted, lookout->options.period), LONGEST_INTERVAL);
}

bool lookout_was_refused(const struct lookout *lookout)
{
    return lookout->was_refused;
}

static struct sleeping_stack *read_stack(const struct lookout *lookout, struct watched *thread,
                                         uint64_t sp, uint64_t pc)
{
    if (thread->read_sp == sp && thread->read_pc == pc)
        return NULL;
    thread->read_sp = sp;
    thread->read_pc = pc;
    const struct lookout_options *options = &lookout->options;
    return sleeping_stack_read(
        thread->pid, sp, pc, options->find_stacks(options->context, thread->pid, thread->tid, sp));
}

/* Many threads may wait for one lock. */
static struct wait identify(struct lookout *lookout, int32_t pid, uint64_t address)
{
    vector_each (known, &lookout->futexes)
        if (known->pid == pid && known->address == address)
            return known->wait;
    struct wait wait = {WAIT_OTHER};
    lookout->options.identify(lookout->options.context, pid, address, &wait);
    vector_push(&lookout->futexes, (struct futex){pid, address, wait});
    return wait;
}

/* What it waits for is asked after the look's end, so that a brief wait is not lost by that. */
static void look_at_blocked(struct lookout *lookout, struct watched *thread,
                            const struct blocking *blocking, struct look *look)
{
    look->stack = read_stack(lookout, thread, blocking->sp, blocking->pc);
    look->end = clock_now();
    uint64_t futex = blocking_futex(blocking);
    if (futex && (look->stack || thread->wait.kind != WAIT_CONDITION))
        thread->wait = identify(lookout, thread->pid, futex);
    else if (look->stack)
        thread->wait = blocking_wait(thread->pid, thread->tid, blocking, &lookout->listeners);
    look->wait = thread->wait;
}

/* Returns false if it has gone. */
static bool look_at(struct lookout *lookout, struct watched *thread, uint64_t round)
{
    struct blocking blocking;
    enum blocking_state state =
        thread->is_preempted
            ? THREAD_RUNNABLE
            : blocking_read(thread->pid, thread->tid, &thread->descriptor, &blocking);
    if (lookout->threads.count > MOST_OPEN_FILES)
        close_indirect(&thread->descriptor);
    if (state == THREAD_GONE || state == THREAD_REFUSED) {
        lookout->was_refused |= state == THREAD_REFUSED;
        thread->next_look = FOREVER;
        return state == THREAD_REFUSED;
    }
    struct look look = {thread->tid, round, .wait.kind = WAIT_RUNNABLE};
    if (state == THREAD_BLOCKED) {
        look_at_blocked(lookout, thread, &blocking, &look);
    } else {
        if (thread->left.is_in_call && !thread->read_sp)
            look.stack = read_stack(lookout, thread, thread->left.sp, thread->left.pc);
        look.end = clock_now();
    }
    lookout->options.tell(lookout->options.context, &look);

    thread->changed = thread->changed ?: round;
    uint64_t age = round - MIN(round, thread->changed), pause = age / AGE_PER_PAUSE;
    if (age > long_absence(lookout_interval(lookout)))
        thread->next_look =
            round + MIN(pause, look.wait.kind == WAIT_LOCK ? OWNER_INTERVAL : pause);
    return true;
}

void lookout_go_round(struct lookout *lookout)
{
    uint64_t round = clock_now();
    AUTO_VECTOR VECTOR(int32_t) gone = {0};
    lookout->futexes.count = 0;
    word_map_each (entry, &lookout->threads) {
        struct watched *thread = entry->value.pointer;
        /* One that an interrupt has stopped stands at a random place, like any CPU sample. */
        bool is_wanted = thread->is_away && (!thread->is_preempted || thread->left.is_in_call);
        if (is_wanted && round >= thread->next_look && !look_at(lookout, thread, round))
            vector_push(&gone, thread->tid);
    }
    vector_each (tid, &gone)
        forget(lookout, *tid);
    /* A round in which a heap was opened, or we lost the CPU, says little of the next. */
    uint64_t now = clock_now(), cost = MIN(now - round, 4 * (lookout->cost + WAKING_COST));
    lookout->cost = (lookout->cost * (COST_SMOOTHING - 1) + cost) / COST_SMOOTHING;
    lookout->next_round = now + twins_random_time(lookout_interval(lookout));
}
