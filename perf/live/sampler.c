#include "perf/live/sampler.h"

#include "perf/live/ring.h"
#include "perf/live/stack_probe.h"
#include "perf/live/twins.h"
#include "perf/record_queue.h"
#include "util/clock.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/process.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum {
    LARGEST_RING = 4 << 20,
    SMALLEST_RING = 256 << 10, /* with the other ring, within the default perf_event_mlock_kb */
    ALL_RINGS = 16 << 20,
    BOOKKEEPING_RING = 256 << 10,
    MAX_QUEUE = 24 << 20,
    MAX_THREAD_SCANS = 8,
    BURST_OF_THREADS = 16,
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, from Linux 6.0 */
};

/* Each thread has an event in each role on each CPU, and those that sample a clock have a twin. */
enum role { ROLE_BOOKKEEPING, ROLE_NARROW, ROLE_WIDE, ROLE_SWITCHES, ROLES };

/* A ring, and the idle event on ourselves that keeps it alive when the sampled threads end. */
struct channel {
    int cpu;
    bool is_for_samples;
    int descriptor;
    struct ring ring;
};

struct sampler {
    struct sampler_options options;
    bool sees_kernel;
    bool is_recent_kernel; /* it knows build IDs in mappings, and counts losses for each event */
    enum sampling sampling;
    VECTOR(struct channel) channels;
    struct twins events[ROLES];
    struct word_map opened_for; /* from an event's ID to the thread that it was opened on */
    struct word_map
        heard_from; /* from a thread and CPU to that of the events whose samples count */
    bool may_sample_twice, misses_cpus;
    struct stack_probe *probe;
    const struct second_stack_layout *second_stack; /* NULL until it is to be copied */
    struct record_decoder *decoder;
    struct record_queue *queue;
    uint64_t scratch[MAX_RECORD_SIZE / sizeof(uint64_t) + 1];
};

/*
 * Rates and the periods of work both tend to be round. A period that is 1.618% longer drifts
 * through such work even where the twins take long turns.
 */
uint64_t sampler_period(uint32_t frequency)
{
    return (SECOND + 16180340) / frequency;
}

static struct perf_event_attr idle_attr(const struct sampler *sampler)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .exclude_kernel = !sampler->sees_kernel,
        .exclude_callchain_kernel = !sampler->sees_kernel,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static void ask_for_registers(struct perf_event_attr *attr)
{
    attr->sample_regs_user = processor_of(MACHINE_HOST)->sampled_registers;
    if (attr->sample_regs_user)
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
}

static enum role role_of(enum sampling sampling)
{
    return sampling == SAMPLING_WIDE ? ROLE_WIDE : ROLE_NARROW;
}

static struct perf_event_attr role_attr(const struct sampler *sampler, enum role role)
{
    const struct sampler_options *options = &sampler->options;
    struct perf_event_attr attr = idle_attr(sampler);
    attr.inherit = 1;
    if (role == ROLE_BOOKKEEPING) {
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
        attr.build_id = sampler->is_recent_kernel;
        return attr;
    }
    attr.disabled = 1;
    attr.enable_on_exec = options->on_exec != SAMPLING_OFF &&
                          (role == ROLE_SWITCHES || role == role_of(options->on_exec));
    if (role == ROLE_SWITCHES) {
        attr.context_switch = 1;
        if (sampler->sees_kernel) {
            attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
            attr.sample_period = 1;
            ask_for_registers(&attr);
        }
        return attr;
    }
    attr.type = options->counter.type;
    attr.config = options->counter.config;
    attr.freq = !options->counter.is_clock;
    attr.sample_period = attr.freq ? options->frequency : sampler_period(options->frequency);
    attr.read_format = sampler->is_recent_kernel ? FORMAT_LOST : 0;
    attr.sample_type |=
        PERF_SAMPLE_IP | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    ask_for_registers(&attr);
    if (attr.sample_regs_user) {
        attr.sample_type |= PERF_SAMPLE_STACK_USER;
        attr.sample_stack_user = role == ROLE_WIDE ? WIDE_STACK : NARROW_STACK;
    }
    return attr;
}

static struct error *refusal(const struct sampler *sampler, int number)
{
    const struct sampler_options *options = &sampler->options;
    return counter_refusal(number, &options->counter, options->frequency, options->pid);
}

/* Finds out, on ourselves, what this kernel allows. */
static struct error *try_kernel(struct sampler *sampler)
{
    sampler->sees_kernel = sampler->is_recent_kernel = true;
    for (;;) {
        struct perf_event_attr attr = role_attr(sampler, ROLE_NARROW);
        attr.freq = 1; /* it checks a rate against its limit, but not a period */
        attr.sample_freq = sampler->options.frequency;
        AUTO_CLOSE int descriptor = counter_open(&attr, 0, -1);
        if (descriptor >= 0)
            return NULL;
        if ((errno == EACCES || errno == EPERM) && sampler->sees_kernel)
            sampler->sees_kernel = false;
        else if (errno == EINVAL && sampler->is_recent_kernel)
            sampler->is_recent_kernel = false;
        else
            return refusal(sampler, errno);
    }
}

static void close_channels(struct sampler *sampler)
{
    vector_each (channel, &sampler->channels) {
        ring_unmap(&channel->ring);
        close(channel->descriptor);
    }
    vector_deinit(&sampler->channels);
}

/* Returns false with errno set. A CPU that is offline gets no channel. */
static bool open_channel(struct sampler *sampler, int cpu, bool is_for_samples, size_t size)
{
    struct perf_event_attr attr = idle_attr(sampler);
    attr.disabled = attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(size / 4);
    int descriptor = counter_open(&attr, 0, cpu);
    if (descriptor < 0)
        return errno == ENODEV;
    vector_push(&sampler->channels, (struct channel){cpu, is_for_samples, descriptor});
    return ring_map(&vector_last(&sampler->channels)->ring, descriptor, size);
}

/* Takes the largest rings that the limit on locked memory allows. */
static struct error *open_channels(struct sampler *sampler)
{
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    size_t size = LARGEST_RING;
    while (size > 2 * SMALLEST_RING && size * (size_t)cpus > ALL_RINGS)
        size /= 2;
    for (; size >= SMALLEST_RING; size /= 2) {
        int cpu = 0;
        while (cpu < cpus && open_channel(sampler, cpu, true, size) &&
               open_channel(sampler, cpu, false, MIN(size / 2, BOOKKEEPING_RING)))
            cpu++;
        if (cpu == cpus)
            return NULL;
        if (errno != EPERM && errno != ENOMEM)
            return refusal(sampler, errno);
        close_channels(sampler);
    }
    return error_create(
        ERROR_SYSTEM, "cannot sample: too little locked memory is left for the kernel's buffers; "
                      "stop other profilers, or raise \"ulimit -l\" or kernel.perf_event_mlock_kb");
}

/* Returns the descriptor, or -1 with errno set. */
static int open_event(struct sampler *sampler, const struct perf_event_attr *attr,
                      enum sampler_counter counter, pid_t tid, const struct channel *channel,
                      uint64_t *id)
{
    int descriptor = counter_open(attr, tid, channel->cpu);
    if (descriptor < 0)
        return -1;
    if (counter == COUNTER_SAMPLES)
        stack_probe_attach(sampler->probe, descriptor);
    if (ioctl(descriptor, PERF_EVENT_IOC_ID, id) == 0 &&
        ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, channel->descriptor) == 0) {
        word_map_put(&sampler->opened_for, *id)->number = (uint64_t)tid;
        return descriptor;
    }
    int number = errno;
    close(descriptor);
    errno = number;
    return -1;
}

/* Returns false with errno set. */
static bool open_twins(struct sampler *sampler, enum role role, pid_t tid,
                       const struct channel *channel)
{
    static const enum sampler_counter counters[] = {COUNTER_BOOKKEEPING, COUNTER_SAMPLES,
                                                    COUNTER_SAMPLES, COUNTER_SWITCHES};
    enum sampler_counter counter = counters[role];
    size_t wanted = counter == COUNTER_SAMPLES && sampler->options.counter.is_clock ? 2 : 1;
    struct perf_event_attr attr = role_attr(sampler, role);
    int events[2] = {-1, -1};
    uint64_t ids[2] = {0};
    size_t count = 0;
    while (count < wanted &&
           (events[count] = open_event(sampler, &attr, counter, tid, channel, &ids[count])) >= 0) {
        count++;
        attr.enable_on_exec = 0;
    }
    if (count) {
        record_decoder_declare(sampler->decoder, &attr, ids, count, counter);
        twins_add(&sampler->events[role], events, ids);
    }
    return count == wanted;
}

static struct error *open_thread(struct sampler *sampler, pid_t tid)
{
    for (enum role role = 0; role < ROLES; role++) {
        if (role == ROLE_SWITCHES && !sampler->options.wants_switches)
            continue;
        vector_each (channel, &sampler->channels) {
            if (channel->is_for_samples != (role == ROLE_NARROW || role == ROLE_WIDE))
                continue;
            /*
             * Where there are two kinds of core, the kernel gives a generic event to the kind that
             * this CPU is. That may lack the counter, and the thread may have ended.
             */
            if (open_twins(sampler, role, tid, channel))
                continue;
            if (errno != ESRCH && errno != ENOENT)
                return refusal(sampler, errno);
            sampler->misses_cpus |= errno == ENOENT;
        }
    }
    return NULL;
}

/* A thread that is born meanwhile may or may not inherit events, so look until none is new. */
static struct error *open_threads(struct sampler *sampler)
{
    AUTO_VECTOR pid_vector threads = {0};
    CLEANUP(word_map_deinit) struct word_map seen = {0};
    for (int scan = 0; scan < MAX_THREAD_SCANS; scan++) {
        size_t known = seen.count;
        error_destroy(process_threads(sampler->options.pid, &threads));
        vector_each (tid, &threads) {
            if (word_map_find(&seen, (uint64_t)*tid))
                continue;
            word_map_put(&seen, (uint64_t)*tid);
            sampler->may_sample_twice = scan > 0;
            TRY(open_thread(sampler, *tid));
        }
        if (seen.count == known)
            break;
    }
    return sampler->events[ROLE_WIDE].pairs.count ? NULL : refusal(sampler, ESRCH);
}

struct error *sampler_create(const struct sampler_options *options, struct sampler **out)
{
    struct sampler *sampler = allocate(1, sizeof *sampler);
    sampler->options = *options;
    sampler->sampling = options->on_exec;
    for (enum role role = 0; role < ROLES; role++)
        sampler->events[role].period = sampler_period(options->frequency);
    sampler->decoder = record_decoder_create(false, MACHINE_HOST);
    sampler->queue = record_queue_create(sampler->decoder);
    sampler->probe = stack_probe_create();
    struct error *error = try_kernel(sampler);
    if (!error)
        error = open_channels(sampler);
    if (!error)
        error = open_threads(sampler);
    if (error)
        sampler_destroy(sampler);
    else
        *out = sampler;
    return error;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    for (enum role role = 0; role < ROLES; role++)
        twins_deinit(&sampler->events[role]);
    close_channels(sampler);
    stack_probe_destroy(sampler->probe);
    word_map_deinit(&sampler->opened_for);
    word_map_deinit(&sampler->heard_from);
    record_queue_destroy(sampler->queue);
    record_decoder_destroy(sampler->decoder);
    free(sampler);
}

bool sampler_sees_kernel(const struct sampler *sampler)
{
    return sampler->sees_kernel;
}

bool sampler_misses_cpus(const struct sampler *sampler)
{
    return sampler->misses_cpus;
}

bool sampler_copy_second_stack(struct sampler *sampler, const struct second_stack_layout *layout)
{
    sampler->second_stack = layout;
    return stack_probe_set(sampler->probe, layout,
                           sampler->sampling == SAMPLING_WIDE ? WIDE_STACK : NARROW_STACK);
}

void sampler_set(struct sampler *sampler, enum sampling sampling)
{
    enum sampling earlier = sampler->sampling;
    if (sampling == earlier)
        return;
    sampler->sampling = sampling;
    if (sampler->second_stack && sampling != SAMPLING_OFF)
        sampler_copy_second_stack(sampler, sampler->second_stack);
    if (earlier != SAMPLING_OFF)
        twins_switch(&sampler->events[role_of(earlier)], false);
    if (sampling != SAMPLING_OFF)
        twins_switch(&sampler->events[role_of(sampling)], true);
    if (earlier == SAMPLING_OFF || sampling == SAMPLING_OFF)
        twins_switch(&sampler->events[ROLE_SWITCHES], sampling != SAMPLING_OFF);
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
                        : twins_take_turn(&sampler->events[role_of(sampler->sampling)]);
    uint64_t now = clock_now(), left = turn - MIN(turn, now);
    return left < 2 * usual ? left : twins_random_time(usual);
}

bool sampler_wait(struct sampler *sampler, int wake, uint64_t usual, uint64_t longest)
{
    uint64_t pause = choose_pause(sampler, usual);
    longest = MIN(longest, pause);
    struct pollfd watched[sampler->channels.count + 1];
    watched[0] = (struct pollfd){wake, POLLIN};
    for (size_t i = 0; i < sampler->channels.count; i++)
        watched[i + 1] = (struct pollfd){sampler->channels.items[i].descriptor, POLLIN};
    struct timespec timeout = {(time_t)(longest / SECOND), (long)(longest % SECOND)};
    return ppoll(watched, sampler->channels.count + 1, &timeout, NULL) > 0 && watched[0].revents;
}

struct origin {
    uint64_t id; /* of the event */
    uint32_t tid;
};

static struct origin origin_of(const struct perf_event_header *sample)
{
    struct cursor fields = cursor_over(sample + 1, sample->size - sizeof *sample, false);
    uint64_t id = cursor_u64(&fields);
    cursor_u64(&fields); /* the address */
    cursor_u32(&fields); /* the process */
    return (struct origin){id, cursor_u32(&fields)};
}

/* A thread that inherited events and also got its own is sampled by both. Only the first counts. */
static bool is_second_sampling(struct sampler *sampler, const struct perf_event_header *record,
                               int cpu)
{
    struct cursor fields = cursor_over(record + 1, record->size - sizeof *record, false);
    if (record->type == PERF_RECORD_EXIT) {
        cursor_u64(&fields);
        uint32_t tid = cursor_u32(&fields);
        vector_each (channel, &sampler->channels)
            word_map_remove(&sampler->heard_from, (uint64_t)channel->cpu << 32 | tid);
    }
    if (record->type != PERF_RECORD_SAMPLE)
        return false;
    struct origin origin = origin_of(record);
    const union word *ancestor = word_map_find(&sampler->opened_for, origin.id);
    union word *first = word_map_put(&sampler->heard_from, (uint64_t)cpu << 32 | origin.tid);
    if (ancestor && !first->number)
        *first = *ancestor;
    return ancestor && first->number != ancestor->number;
}

bool sampler_drain(struct sampler *sampler)
{
    bool is_pressed = false;
    size_t births = 0;
    vector_each (channel, &sampler->channels) {
        size_t filled = ring_begin(&channel->ring);
        is_pressed |= channel->is_for_samples && filled > channel->ring.size / 2;
        const struct perf_event_header *record;
        while ((record = ring_next(&channel->ring, sampler->scratch))) {
            births += record->type == PERF_RECORD_FORK;
            if (channel->is_for_samples && record->type == PERF_RECORD_SAMPLE) {
                struct origin origin = origin_of(record);
                twins_hear(&sampler->events[role_of(sampler->sampling)], origin.id, origin.tid);
            }
            bool needs_check = sampler->may_sample_twice &&
                               (channel->is_for_samples || record->type == PERF_RECORD_EXIT);
            if (!needs_check || !is_second_sampling(sampler, record, channel->cpu))
                record_queue_push(sampler->queue, record, record->size);
        }
    }
    stack_probe_drain(sampler->probe);
    return is_pressed || births >= BURST_OF_THREADS;
}

struct joiner {
    struct stack_probe *probe;
    const struct event_sink *next;
};

static struct error *join_second_stack(void *context, const struct event *event)
{
    const struct joiner *joiner = context;
    struct event joined = *event;
    if (event->type == EVENT_SAMPLE && event->counter == COUNTER_SAMPLES)
        joined.sample.second_stack = stack_probe_take(joiner->probe, event);
    return joiner->next->accept(joiner->next->context, &joined);
}

struct error *sampler_flush(struct sampler *sampler, uint64_t until, const struct event_sink *sink)
{
    struct event_sink joining = {join_second_stack, &(struct joiner){sampler->probe, sink}};
    if (sampler->second_stack)
        sink = &joining;
    TRY(record_queue_flush(sampler->queue, until, sink));
    return record_queue_shrink(sampler->queue, MAX_QUEUE, sink);
}

static uint64_t lost_by(int event)
{
    uint64_t count_and_lost[2];
    return event >= 0 && read(event, count_and_lost, sizeof count_and_lost) == sizeof count_and_lost
               ? count_and_lost[1]
               : 0;
}

uint64_t sampler_lost(const struct sampler *sampler)
{
    uint64_t lost = 0;
    for (enum role role = ROLE_NARROW; role <= ROLE_WIDE; role++) {
        vector_each (pair, &sampler->events[role].pairs)
            lost += lost_by(pair->events[0]) + lost_by(pair->events[1]);
    }
    return lost;
}
