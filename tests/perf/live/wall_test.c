/* Made-up samples, switches and looks. */
#include "perf/live/sampling.h"
#include "perf/live/wall.h"
#include "tests/unit.h"
#include "util/clock.h"
#include "util/memory.h"

enum { PID = 1 << 30, FIRST = 0x1000, SECOND_PLACE = 0x2000 };

/* Milliseconds, which are the periods, by where they went. */
static struct tally {
    uint64_t first, second, asleep, without_stack, lost;
} tally;
static uint64_t waits[WAIT_KINDS], with_stack;

static struct error *count(void *context, const struct event *event)
{
    (void)context;
    const struct sample *sample = &event->sample;
    if (event->type == EVENT_LOST)
        tally.lost += event->lost;
    if (event->type != EVENT_SAMPLE)
        return NULL;
    uint64_t *sum = sample->is_asleep                    ? &tally.asleep
                    : !sample->user.count                ? &tally.without_stack
                    : sample->user.addresses[0] == FIRST ? &tally.first
                                                         : &tally.second;
    *sum += 1 + sample->repeats;
    waits[sample->wait->kind] += 1 + sample->repeats;
    with_stack += sample->user.count ? 1 + sample->repeats : 0;
    return NULL;
}

static void close_wall(struct wall **wall)
{
    wall_destroy(*wall);
}

static void send(struct wall *wall, uint64_t milliseconds, struct event event)
{
    event.time = milliseconds * MILLISECOND;
    event.pid = event.tid = PID;
    struct event_sink sink = wall_sink(wall);
    CHECK_OK(sink.accept(sink.context, &event));
}

/* The thread is born at 100 ms, and time counts until END. */
static struct wall *open_wall(uint64_t end)
{
    tally = (struct tally){0};
    memset(waits, 0, sizeof waits);
    with_stack = 0;
    struct wall *wall = wall_create(&(struct wall_options){MILLISECOND, {count}});
    wall_set_span(wall, 100 * MILLISECOND, end * MILLISECOND);
    send(wall, 100, (struct event){EVENT_FORK});
    return wall;
}

static void run(struct wall *wall, uint64_t from, uint64_t to, uint64_t place)
{
    for (uint64_t time = from + 1; time <= to; time++)
        send(wall, time, (struct event){EVENT_SAMPLE, .sample.user = {&place, 1}});
}

static void leave_cpu(struct wall *wall, uint64_t from, uint64_t to, bool is_preempted)
{
    send(wall, from, (struct event){EVENT_SWITCH, .context_switch = {true, is_preempted}});
    send(wall, to, (struct event){EVENT_SWITCH});
}

TEST(time_asleep_is_kept_apart_from_time_awake)
{
    CLEANUP(close_wall) struct wall *wall = open_wall(400);
    run(wall, 100, 120, FIRST);
    leave_cpu(wall, 120, 370, false);
    run(wall, 370, 400, SECOND_PLACE);
    CHECK_OK(wall_advance(wall, 500 * MILLISECOND, true));
    CHECK(memcmp(&tally, &(struct tally){20, 30, .asleep = 250}, sizeof tally) == 0);
}

TEST(time_spent_preempted_goes_to_the_next_sample)
{
    CLEANUP(close_wall) struct wall *wall = open_wall(200);
    run(wall, 100, 110, FIRST);
    leave_cpu(wall, 110, 190, true);
    run(wall, 190, 200, SECOND_PLACE);
    CHECK_OK(wall_advance(wall, 200 * MILLISECOND, true));
    CHECK(memcmp(&tally, &(struct tally){10, 90}, sizeof tally) == 0);
}

TEST(a_sample_counts_once_wherever_it_falls_in_a_period)
{
    CLEANUP(close_wall) struct wall *wall = open_wall(300);
    struct event_sink sink = wall_sink(wall);
    /* As from twins: each second sample comes late, and so the one after it comes early. */
    for (uint64_t time = 101; time <= 300; time++) {
        uint64_t place = time % 2 ? FIRST : SECOND_PLACE;
        struct event event = {EVENT_SAMPLE, time * MILLISECOND - time % 2 * MILLISECOND / 2, PID,
                              PID, .sample.user = {&place, 1}};
        CHECK_OK(sink.accept(sink.context, &event));
    }
    CHECK(memcmp(&tally, &(struct tally){100, 100}, sizeof tally) == 0);
}

TEST(the_time_of_lost_samples_counts_once_and_for_no_function)
{
    CLEANUP(close_wall) struct wall *wall = open_wall(300);
    run(wall, 100, 110, FIRST);
    send(wall, 191, (struct event){EVENT_LOST, .counter = COUNTER_SAMPLES, .lost = 80});
    run(wall, 190, 200, SECOND_PLACE);
    send(wall, 300, (struct event){EVENT_LOST, .counter = COUNTER_SAMPLES, .lost = 100});
    CHECK_OK(wall_advance(wall, 300 * MILLISECOND, true));
    CHECK(memcmp(&tally, &(struct tally){10, 10, .lost = 180}, sizeof tally) == 0);
}

/* A look at the thread in the round at MICROSECONDS, which finds it waiting for KIND. */
static void look(struct wall *wall, uint64_t microseconds, enum wait_kind kind)
{
    uint64_t round = microseconds * 1000;
    struct sleeping_stack *stack = allocate(1, sizeof *stack);
    wall_add_look(wall, &(struct look){PID, round, round + 1000, {kind}, stack}, MILLISECOND);
}

TEST(a_look_counts_only_if_the_thread_was_away_all_through_it)
{
    CLEANUP(close_wall) struct wall *wall = open_wall(300);
    look(wall, 109999, WAIT_SOCKET);
    look(wall, 250000, WAIT_PIPE);
    run(wall, 100, 110, FIRST);
    leave_cpu(wall, 110, 200, false);
    leave_cpu(wall, 200, 300, false);
    CHECK_OK(wall_advance(wall, 300 * MILLISECOND, true));
    CHECK_EQUAL(waits[WAIT_SOCKET], 0);
    CHECK_EQUAL(waits[WAIT_OTHER], 90);
    CHECK_EQUAL(waits[WAIT_PIPE], 100);
}

TEST(short_sleeps_keep_their_time_though_few_are_seen)
{
    CLEANUP(close_wall) struct wall *wall = open_wall(22100);
    for (uint64_t start = 100; start < 22100; start += 11) {
        /* Half of the looks at the brief one come too late. */
        if (start % 2)
            look(wall, start * 1000 + 500, WAIT_SOCKET);
        for (uint64_t round = 1; round < 11; round++)
            look(wall, (start + round) * 1000 + 500, WAIT_SLEEP);
        leave_cpu(wall, start, start + 1, false);
        leave_cpu(wall, start + 1, start + 11, false);
    }
    CHECK_OK(wall_advance(wall, 22100 * MILLISECOND, true));
    CHECK(waits[WAIT_SOCKET] > 1900 && waits[WAIT_SOCKET] < 2100);
    CHECK(waits[WAIT_SLEEP] > 19900 && waits[WAIT_SLEEP] < 20100);
}

/* Sleeps of 10 ms, of which each second is not seen. */
static void miss_half(bool has_stalls)
{
    CLEANUP(close_wall) struct wall *wall = open_wall(2100);
    for (uint64_t start = 100; start < 2100; start += 20) {
        if (has_stalls)
            wall_add_waking(wall, (start + 1) * MILLISECOND, (start + 10) * MILLISECOND + 100000);
        for (uint64_t round = 10; round < 20; round++)
            look(wall, (start + round) * 1000 + 500, WAIT_SLEEP);
        leave_cpu(wall, start, start + 10, false);
        leave_cpu(wall, start + 10, start + 20, false);
    }
    CHECK_OK(wall_advance(wall, 2100 * MILLISECOND, true));
}

TEST(a_sleep_that_a_stall_has_stretched_gives_no_time_to_others_of_that_length)
{
    miss_half(true);
    CHECK(waits[WAIT_SLEEP] > 980 && waits[WAIT_SLEEP] < 1020);
    CHECK_EQUAL(waits[WAIT_OTHER], 1000);
}

TEST(sleeps_that_we_miss_while_at_work_keep_their_time)
{
    miss_half(false);
    CHECK(waits[WAIT_SLEEP] > 1950 && waits[WAIT_SLEEP] < 2050);
    CHECK_EQUAL(waits[WAIT_OTHER], 0);
}

TEST(the_wait_for_a_cpu_of_a_thread_that_woke_unseen_gets_no_other_sleeps_stack)
{
    CLEANUP(close_wall) struct wall *wall = open_wall(2100);
    for (uint64_t start = 100; start < 2100; start += 2) {
        uint64_t round = start * MILLISECOND + MILLISECOND / 2;
        wall_add_look(wall, &(struct look){PID, round, round + 1000, {WAIT_RUNNABLE}}, MILLISECOND);
        look(wall, (start + 1) * 1000 + 500, WAIT_SLEEP);
        leave_cpu(wall, start, start + 1, false);
        leave_cpu(wall, start + 1, start + 2, false);
    }
    CHECK_OK(wall_advance(wall, 2100 * MILLISECOND, true));
    CHECK(waits[WAIT_RUNNABLE] > 950 && waits[WAIT_RUNNABLE] < 1050);
    CHECK_EQUAL(with_stack, waits[WAIT_SLEEP]);
}
