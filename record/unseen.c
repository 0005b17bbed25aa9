#include "record/unseen.h"

enum {
    NOTABLE_THREADS = 100,
    MOST_PERIODS_OF_A_THREAD = 8, /* it has two clocks on each CPU that it has run on */
};

/* A child's time is in nobody's sum between its end and its parent's wait. */
static uint64_t excess(uint64_t larger, uint64_t smaller)
{
    return larger - MIN(larger, smaller);
}

void unseen_restart(struct unseen *unseen)
{
    unseen->first = unseen->latest;
    unseen->periods = 0;
}

static uint64_t missing_time(const struct unseen *unseen)
{
    uint64_t samples = unseen->latest.counts.samples - unseen->first.counts.samples;
    return excess(unseen->latest.time, unseen->first.time + samples * unseen->period);
}

static uint64_t system_time(const struct unseen *unseen)
{
    return unseen->sees_kernel ? 0 : excess(unseen->latest.system_time, unseen->first.system_time);
}

uint64_t unseen_take_periods(struct unseen *unseen)
{
    uint64_t ended = unseen->latest.counts.ended_threads - unseen->first.counts.ended_threads;
    uint64_t used = excess(unseen->latest.time, unseen->first.time) / unseen->period;
    uint64_t missing = missing_time(unseen) / unseen->period;
    uint64_t in_user_mode = excess(missing_time(unseen), system_time(unseen)) / unseen->period;
    uint64_t due = MAX(MIN(in_user_mode, ended * MOST_PERIODS_OF_A_THREAD), MIN(missing, ended));
    if (ended < NOTABLE_THREADS || due < used / 100)
        return 0;
    uint64_t more = excess(due, unseen->periods);
    unseen->periods += more;
    return more;
}

uint64_t unseen_system_time(const struct unseen *unseen)
{
    if (!unseen->periods)
        return system_time(unseen);
    uint64_t left = excess(missing_time(unseen) / unseen->period, unseen->periods);
    return MIN(system_time(unseen), left * unseen->period);
}
