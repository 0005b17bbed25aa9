#include "perf/live/sampler.h"

#include "perf/live/event_set.h"
#include "perf/live/family.h"
#include "perf/live/running.h"
#include "perf/live/thinning.h"
#include "perf/record_queue.h"
#include "util/clock.h"
#include "util/cursor.h"

#include <poll.h>
#include <time.h>

#define CPU_CHECK_INTERVAL (100 * MILLISECOND)
/* A long queue is passed on in slices of this much time, and the rings are emptied this often. */
#define SLICE (2 * MILLISECOND)

enum {
    /* Names may wait 250 ms for a collection, and a CPU gives 250 samples meanwhile. */
    QUEUE_FOR_A_CPU = 4 << 20,
    SMALLEST_QUEUE = 24 << 20,
    BURST_OF_THREADS = 16,
};

struct sampler {
    struct event_set set;
    enum sampling sampling;
    bool copies_second_stack;
    struct second_stack_layout second_stack;
    uint64_t created; /* nanoseconds since 1970 */
    uint64_t cpus_checked;

    struct word_map
        heard_from; /* from a thread and CPU to that of the events whose samples count */
    struct thinning thinning;
    struct sampler_counts counts;
    bool is_pressed;
    uint64_t drained, flushed;
    struct record_queue *queue;
    uint64_t scratch[MAX_RECORD_SIZE / sizeof(uint64_t) + 1];

    struct family family;
    bool awaits_exec;
    const struct event_sink *sink; /* during a flush */
};

static void switch_on(struct sampler *sampler)
{
    if (sampler->sampling == SAMPLING_OFF)
        return;
    twins_switch(&sampler->set.events[role_of(sampler->sampling)], true);
    twins_switch(&sampler->set.events[ROLE_SWITCHES], true);
}

struct error *sampler_create(const struct sampler_options *options, struct sampler **out)
{
    struct sampler *sampler = allocate(1, sizeof *sampler);
    sampler->set = (struct event_set){*options, record_decoder_create(false, MACHINE_HOST)};
    sampler->queue = record_queue_create(sampler->set.decoder);
    sampler->sampling = options->on_exec;
    sampler->created = clock_read(CLOCK_REALTIME);
    sampler->flushed = sampler->cpus_checked = clock_now();
    AUTO_VECTOR pid_vector processes = {0};
    struct error *error = event_set_open(&sampler->set, &processes);
    if (error) {
        sampler_destroy(sampler);
        return error;
    }
    vector_each (pid, &processes)
        family_adopt(&sampler->family, *pid);
    /* A CPU's events cannot wait for an exec, so we leave out what comes before it. */
    sampler->awaits_exec = sampler->set.marks && options->on_exec != SAMPLING_OFF;
    if (sampler->awaits_exec)
        switch_on(sampler);
    *out = sampler;
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    event_set_deinit(&sampler->set);
    word_map_deinit(&sampler->heard_from);
    thinning_deinit(&sampler->thinning);
    family_deinit(&sampler->family);
    record_queue_destroy(sampler->queue);
    record_decoder_destroy(sampler->set.decoder);
    free(sampler);
}

struct sampler_reach sampler_reach(const struct sampler *sampler)
{
    const struct event_set *set = &sampler->set;
    return (struct sampler_reach){set->sees_kernel, set->marks, set->misses_cpus,
                                  set->misses_new_cpus, set->refused_child};
}

void sampler_processes(const struct sampler *sampler, pid_vector *processes)
{
    family_list(&sampler->family, processes);
}

bool sampler_copy_second_stack(struct sampler *sampler, const struct second_stack_layout *layout)
{
    sampler->copies_second_stack = true;
    sampler->second_stack = *layout;
    return stack_probe_set(sampler->set.probe, layout,
                           sampler->sampling == SAMPLING_WIDE ? WIDE_STACK : NARROW_STACK);
}

void sampler_set(struct sampler *sampler, enum sampling sampling)
{
    enum sampling earlier = sampler->sampling;
    if (sampling == earlier)
        return;
    sampler->sampling = sampling;
    if (sampler->copies_second_stack && sampling != SAMPLING_OFF)
        sampler_copy_second_stack(sampler, &sampler->second_stack);
    if (earlier != SAMPLING_OFF)
        twins_switch(&sampler->set.events[role_of(earlier)], false);
    if (sampling != SAMPLING_OFF)
        twins_switch(&sampler->set.events[role_of(sampling)], true);
    if (earlier == SAMPLING_OFF || sampling == SAMPLING_OFF)
        twins_switch(&sampler->set.events[ROLE_SWITCHES], sampling != SAMPLING_OFF);
}

enum sampling sampler_sampling(const struct sampler *sampler)
{
    return sampler->sampling;
}

/* A wait for a turn may be longer than USUAL, which saves waking twice. */
static uint64_t choose_pause(struct sampler *sampler, uint64_t usual)
{
    uint64_t turn = sampler->sampling == SAMPLING_OFF
                        ? FOREVER
                        : twins_take_turn(&sampler->set.events[role_of(sampler->sampling)]);
    uint64_t now = clock_now(), left = turn - MIN(turn, now);
    return left < 2 * usual ? left : twins_random_time(usual);
}

/* A cpuset may be changed, and a CPU may come online. */
static void follow_cpus(struct sampler *sampler)
{
    AUTO_VECTOR pid_vector processes = {0};
    family_list(&sampler->family, &processes);
    if (event_set_follow_cpus(&sampler->set, &processes))
        switch_on(sampler);
    sampler->cpus_checked = clock_now();
}

bool sampler_wait(struct sampler *sampler, int wake, uint64_t usual, uint64_t longest)
{
    if (clock_now() >= sampler->cpus_checked + CPU_CHECK_INTERVAL)
        follow_cpus(sampler);
    uint64_t pause = choose_pause(sampler, usual);
    longest = MIN(longest, pause);
    const channel_vector *channels = &sampler->set.channels;
    struct pollfd watched[channels->count + 1];
    watched[0] = (struct pollfd){wake, POLLIN};
    for (size_t i = 0; i < channels->count; i++)
        watched[i + 1] = (struct pollfd){channels->items[i].descriptor, POLLIN};
    struct timespec timeout = {(time_t)(longest / SECOND), (long)(longest % SECOND)};
    uint64_t before = clock_now();
    int ready = ppoll(watched, channels->count + 1, &timeout, NULL);
    sampler->thinning.rest += clock_now() - before;
    return ready > 0 && watched[0].revents;
}

static struct cursor fields_of(const struct perf_event_header *record)
{
    return cursor_over(record + 1, record->size - sizeof *record, false);
}

static struct cursor after_first_word(const struct perf_event_header *record)
{
    struct cursor fields = fields_of(record);
    cursor_u64(&fields);
    return fields;
}

/* A thread that inherited events and also got its own is sampled by both. Only the first counts. */
static bool is_second_sampling(struct sampler *sampler, uint64_t id, uint32_t tid, int cpu)
{
    const union word *ancestor = word_map_find(&sampler->set.opened_for, id);
    union word *first = word_map_put(&sampler->heard_from, (uint64_t)cpu << 32 | tid);
    if (ancestor && !first->number)
        *first = *ancestor;
    return ancestor && first->number != ancestor->number;
}

static bool takes_sample(struct sampler *sampler, const struct perf_event_header *record, int cpu)
{
    struct cursor fields = fields_of(record);
    uint64_t id = cursor_u64(&fields);
    cursor_u64(&fields); /* the address */
    cursor_u32(&fields); /* the process */
    uint32_t tid = cursor_u32(&fields);
    /* A CPU's clock outlasts any thread. */
    twins_hear(&sampler->set.events[role_of(sampler->sampling)], id,
               sampler->set.marks ? (uint32_t)cpu : tid);
    if (sampler->set.may_sample_twice && is_second_sampling(sampler, id, tid, cpu))
        return false;
    sampler->counts.samples++;
    return thinning_takes(&sampler->thinning, cursor_u64(&fields));
}

static void note_exit(struct sampler *sampler, const struct perf_event_header *record)
{
    sampler->counts.ended_threads++;
    struct cursor fields = after_first_word(record);
    uint32_t tid = cursor_u32(&fields);
    for (size_t i = 0; sampler->heard_from.count && i < sampler->set.channels.count; i++)
        word_map_remove(&sampler->heard_from,
                        (uint64_t)sampler->set.channels.items[i].cpu << 32 | tid);
}

/* We have asked for no build ID, so the flag was left over from another profiler's event. */
static const struct perf_event_header *without_build_id(struct sampler *sampler,
                                                        const struct perf_event_header *record)
{
    struct perf_event_header *copy = memmove(sampler->scratch, record, record->size);
    copy->misc &= ~MISC_MAPPING_HAS_BUILD_ID;
    return copy;
}

static struct error *pass_glimpse(void *context, const struct event *event)
{
    const struct sampler *sampler = context;
    const struct event_sink *sink = &sampler->set.options.glimpse;
    return event->tid > 0 && family_has(&sampler->family, event->pid)
               ? sink->accept(sink->context, event)
               : NULL;
}

static bool is_switch(const struct channel *channel, const struct perf_event_header *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE ||
           (record->type == PERF_RECORD_SAMPLE && !channel->is_for_samples);
}

void sampler_drain(struct sampler *sampler)
{
    size_t births = 0;
    vector_each (channel, &sampler->set.channels) {
        size_t filled = ring_begin(&channel->ring);
        sampler->is_pressed |= channel->is_for_samples && filled > channel->ring.size / 2;
        const struct perf_event_header *record;
        while ((record = ring_next(&channel->ring, sampler->scratch))) {
            births += record->type == PERF_RECORD_FORK;
            if (record->type == PERF_RECORD_MMAP2 && sampler->set.marks)
                record = without_build_id(sampler, record);
            if (record->type == PERF_RECORD_EXIT)
                note_exit(sampler, record);
            if (is_switch(channel, record))
                error_destroy(record_decode(sampler->set.decoder, record, record->size,
                                            &(struct event_sink){pass_glimpse, sampler}));
            if (channel->is_for_samples && record->type == PERF_RECORD_LOST) {
                struct cursor fields = after_first_word(record);
                sampler->counts.samples += cursor_u64(&fields);
            }
            if (!channel->is_for_samples || record->type != PERF_RECORD_SAMPLE ||
                takes_sample(sampler, record, channel->cpu))
                record_queue_push(sampler->queue, record, record->size);
        }
    }
    stack_probe_drain(sampler->set.probe);
    sampler->is_pressed |= births >= BURST_OF_THREADS;
    sampler->drained = clock_now();
    thinning_adjust(&sampler->thinning, sampler->drained);
}

bool sampler_was_pressed(struct sampler *sampler)
{
    bool is_pressed = sampler->is_pressed;
    sampler->is_pressed = false;
    return is_pressed;
}

struct sampler_counts sampler_counts(const struct sampler *sampler)
{
    return sampler->counts;
}

uint32_t sampler_take_stride(struct sampler *sampler)
{
    uint32_t largest = MAX(sampler->thinning.largest, 1);
    sampler->thinning.largest = 0;
    return largest;
}

static void meet_again(struct sampler *sampler, pid_t pid, uint64_t time)
{
    family_adopt(&sampler->family, pid);
    error_destroy(running_describe(pid, time, sampler->sink));
}

/* Anything may be among the lost records, so look at what is there now. */
static void recover(struct sampler *sampler, uint64_t time)
{
    sampler->awaits_exec = false;
    AUTO_VECTOR pid_vector processes = {0};
    family_list(&sampler->family, &processes);
    vector_each (pid, &processes) {
        if (!sampler->set.marks || !marks_exclude(sampler->set.marks, *pid))
            meet_again(sampler, *pid, time);
        else
            family_disown(&sampler->family, *pid);
    }
}

/* A thread that is older than the marks had only its leader's, and by exec it replaces that. */
static void follow_exec(struct sampler *sampler, pid_t pid)
{
    sampler->awaits_exec = false;
    if (!sampler->set.marks || !marks_exclude(sampler->set.marks, pid))
        return;
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(pid, &status);
    if (!gone && status.started < sampler->created)
        marks_put(sampler->set.marks, pid);
}

static struct error *pass_on(void *context, const struct event *original)
{
    struct sampler *sampler = context;
    struct event event = *original;
    if (event.type == EVENT_SAMPLE && !family_has(&sampler->family, event.pid))
        meet_again(sampler, event.pid, event.time);
    if (!family_follow(&sampler->family, &event) && sampler->set.marks)
        return NULL;
    if (event.type == EVENT_LOST && event.counter != COUNTER_SAMPLES)
        recover(sampler, event.time);
    if (event.type == EVENT_NAME && event.name.is_exec)
        follow_exec(sampler, event.pid);
    if (sampler->awaits_exec && (event.type == EVENT_SAMPLE || event.type == EVENT_SWITCH))
        return NULL;
    if (event.type == EVENT_SAMPLE && event.counter == COUNTER_SAMPLES) {
        event.sample.repeats = thinning_count(&sampler->thinning, event.time) - 1;
        if (sampler->copies_second_stack)
            event.sample.second_stack = stack_probe_take(
                sampler->set.probe, &event, sampler_period(sampler->set.options.frequency));
    }
    uint64_t began = clock_now();
    struct error *error = sampler->sink->accept(sampler->sink->context, &event);
    uint64_t took = clock_now() - began;
    sampler->thinning.longest = MAX(sampler->thinning.longest, took);
    return error;
}

struct error *sampler_flush(struct sampler *sampler, uint64_t until, const struct event_sink *sink)
{
    const struct event_sink own = {pass_on, sampler};
    size_t limit = MAX(SMALLEST_QUEUE, QUEUE_FOR_A_CPU * sampler->set.channels.count / 2);
    sampler->sink = sink;
    TRY(record_queue_shrink(sampler->queue, limit, &own));
    for (; sampler->flushed + SLICE < until; sampler->flushed += SLICE) {
        TRY(record_queue_flush(sampler->queue, sampler->flushed + SLICE, &own));
        if (clock_now() >= sampler->drained + SLICE && record_queue_size(sampler->queue) < limit)
            sampler_drain(sampler);
    }
    return record_queue_flush(sampler->queue, until, &own);
}

uint64_t sampler_lost(const struct sampler *sampler)
{
    return event_set_lost(&sampler->set);
}
