#include "record/wall_watch.h"

#include "perf/live/twins.h"
#include "perf/live/wall.h"

#include <sys/prctl.h>

enum { NOTABLE_PERCENT = 10, NOTABLE_SAMPLES = 50 };

struct wall_watch {
    struct pipeline *pipeline;
    struct sampler *sampler;
    struct lookout *lookout;
    struct wall *wall;
    uint64_t period;
    uint64_t start, end;
};

static struct stack_places find_stacks(void *context, pid_t pid, pid_t tid, uint64_t sp)
{
    const struct wall_watch *watch = context;
    return pipeline_stack_places(watch->pipeline, pid, tid, sp);
}

static void identify(void *context, pid_t pid, uint64_t address, struct wait *wait)
{
    const struct wall_watch *watch = context;
    process_names_identify_futex(pipeline_names(watch->pipeline, pid), address, wait);
}

static void tell(void *context, const struct look *look)
{
    const struct wall_watch *watch = context;
    wall_add_look(watch->wall, look, lookout_interval(watch->lookout));
}

struct wall_watch *wall_watch_create(struct pipeline *pipeline, uint32_t frequency)
{
    struct wall_watch *watch = allocate(1, sizeof *watch);
    *watch = (struct wall_watch){pipeline, .period = sampler_period(frequency), .start = FOREVER};
    watch->lookout = lookout_create(
        &(struct lookout_options){watch->period, find_stacks, identify, tell, watch});
    return watch;
}

void wall_watch_begin(struct wall_watch *watch, struct sampler *sampler)
{
    watch->sampler = sampler;
    watch->wall = wall_create(&(struct wall_options){watch->period, pipeline_sink(watch->pipeline),
                                                     sampler_reach(sampler).sees_short_threads});
    /* Otherwise the kernel would wake us together with the program's timers. */
    prctl(PR_SET_TIMERSLACK, 1UL);
}

void wall_watch_destroy(struct wall_watch *watch)
{
    if (!watch)
        return;
    wall_destroy(watch->wall);
    lookout_destroy(watch->lookout);
    /* A command that we start later would inherit it. */
    prctl(PR_SET_TIMERSLACK, 0UL);
    free(watch);
}

static struct error *accept_glimpse(void *context, const struct event *event)
{
    lookout_glimpse(((struct wall_watch *)context)->lookout, event);
    return NULL;
}

struct event_sink wall_watch_glimpse(struct wall_watch *watch)
{
    return (struct event_sink){accept_glimpse, watch};
}

static struct error *accept_event(void *context, const struct event *event)
{
    const struct wall_watch *watch = context;
    lookout_follow(watch->lookout, event);
    struct event_sink sink = wall_sink(watch->wall);
    return sink.accept(sink.context, event);
}

struct event_sink wall_watch_sink(struct wall_watch *watch)
{
    return (struct event_sink){accept_event, watch};
}

bool wall_watch_wait(struct wall_watch *watch, int wake, uint64_t usual, uint64_t longest)
{
    uint64_t now = clock_now(), pause = twins_random_time(usual);
    uint64_t until = now + MIN(pause, longest);
    if (now < watch->start || now > watch->end)
        return sampler_wait(watch->sampler, wake, usual, longest);
    for (;;) {
        uint64_t round = lookout_next_round(watch->lookout), next = MIN(round, until);
        /* A wait that would end just before a round goes on to it, which saves waking twice. */
        next = longest > usual && round < until + usual / 2 ? round : next;
        if (sampler_wait(watch->sampler, wake, usual, next - MIN(next, now)))
            return true;
        uint64_t due = MAX(next, now);
        now = clock_now();
        wall_add_waking(watch->wall, due, now);
        sampler_drain(watch->sampler);
        if (now >= round)
            lookout_go_round(watch->lookout);
        now = clock_now();
        if (now >= until)
            return false;
    }
}

void wall_watch_set_span(struct wall_watch *watch, uint64_t start, uint64_t end)
{
    watch->start = start;
    watch->end = end;
    wall_set_span(watch->wall, start, end);
}

/* Only a file's reader has reasons to fail; the pipeline has none. */
void wall_watch_advance(struct wall_watch *watch, uint64_t time, bool is_final)
{
    error_destroy(wall_advance(watch->wall, time, is_final));
}

void wall_watch_add_notes(struct wall_watch *watch, struct profile *profile)
{
    if (lookout_was_refused(watch->lookout))
        profile_note(profile,
                     "the stacks of sleeping threads could not be read, and are [unknown]; "
                     "that needs kernel.yama.ptrace_scope=0, or sudo");
    uint64_t unseen = wall_take_unseen(watch->wall);
    if (!sampler_reach(watch->sampler).sees_kernel && unseen >= NOTABLE_SAMPLES &&
        unseen * watch->period * 100 >= NOTABLE_PERCENT * profile->duration)
        profile_note(profile, "without privilege, time in the kernel has no stack, and is "
                              "[unknown]; use sudo to see whose it is");
}
