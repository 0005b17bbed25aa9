#include "perf/live/event_set.h"

#include "perf/live/family.h"
#include "util/file.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define DEVICES "/sys/bus/event_source/devices"

enum {
    MAX_THREAD_SCANS = 8,
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, from Linux 6.0 */
    ANY_THREAD = -1,
    /* A CPU's clock interrupts other programs too, and at such rates a thread's own misses little.
     */
    HIGHEST_CPU_FREQUENCY = 10000,
};

static struct perf_event_attr idle_attr(const struct event_set *set)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .exclude_kernel = !set->sees_kernel,
        .exclude_callchain_kernel = !set->sees_kernel,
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

static struct perf_event_attr role_attr(const struct event_set *set, enum event_role role)
{
    const struct sampler_options *options = &set->options;
    struct perf_event_attr attr = idle_attr(set);
    attr.inherit = !set->marks;
    if (role == ROLE_BOOKKEEPING) {
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
        /* Linux leaves a record's flag for it set, which would mislead all other profilers. */
        attr.build_id = set->is_recent_kernel && !set->marks;
        return attr;
    }
    attr.disabled = 1;
    attr.enable_on_exec = !set->marks && options->on_exec != SAMPLING_OFF &&
                          (role == ROLE_SWITCHES || role == role_of(options->on_exec));
    if (role == ROLE_SWITCHES) {
        attr.context_switch = 1;
        if (set->sees_kernel) {
            attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
            attr.sample_period = 1;
            ask_for_registers(&attr);
        }
        return attr;
    }
    attr.type = options->counter.type;
    attr.config = options->counter.config;
    attr.exclude_idle = set->marks != NULL;
    attr.freq = !options->counter.is_clock;
    attr.sample_period = attr.freq ? options->frequency : sampler_period(options->frequency);
    attr.read_format = set->is_recent_kernel ? FORMAT_LOST : 0;
    attr.sample_type |=
        PERF_SAMPLE_IP | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    ask_for_registers(&attr);
    if (attr.sample_regs_user) {
        attr.sample_type |= PERF_SAMPLE_STACK_USER;
        attr.sample_stack_user = role == ROLE_WIDE ? WIDE_STACK : NARROW_STACK;
    }
    return attr;
}

static struct error *refusal(const struct event_set *set, int number)
{
    const struct sampler_options *options = &set->options;
    return counter_refusal(number, &options->counter, options->frequency, options->pid);
}

/* Finds out, on ourselves, what this kernel allows. */
static struct error *try_kernel(struct event_set *set)
{
    set->sees_kernel = set->is_recent_kernel = true;
    for (;;) {
        struct perf_event_attr attr = role_attr(set, ROLE_NARROW);
        attr.freq = 1; /* it checks a rate against its limit, but not a period */
        attr.sample_freq = set->options.frequency;
        AUTO_CLOSE int descriptor = counter_open(&attr, 0, -1);
        if (descriptor >= 0)
            return NULL;
        if ((errno == EACCES || errno == EPERM) && set->sees_kernel)
            set->sees_kernel = false;
        else if (errno == EINVAL && set->is_recent_kernel)
            set->is_recent_kernel = false;
        else
            return refusal(set, errno);
    }
}

/*
 * Only a clock is sampled so: another event's period would follow what other programs cause. An
 * event on a whole CPU may be forbidden although BPF is not.
 */
static struct marks *try_marks(struct event_set *set, const struct cpus *cpus)
{
    if (!set->sees_kernel || !set->options.counter.is_clock ||
        set->options.frequency > HIGHEST_CPU_FREQUENCY)
        return NULL;
    int cpu = 0;
    while (!cpus_have(cpus, cpu))
        cpu++;
    struct perf_event_attr attr = idle_attr(set);
    attr.disabled = 1;
    AUTO_CLOSE int event = counter_open(&attr, ANY_THREAD, cpu);
    struct marks *marks = event < 0 ? NULL : marks_create(stack_probe_table(set->probe));
    if (marks && !(marks_guard(marks, event) && marks_put(marks, set->options.pid)))
        marks_destroy(TAKE(marks));
    return marks;
}

/* Returns the descriptor, or -1 with errno set. */
static int open_event(struct event_set *set, const struct perf_event_attr *attr,
                      enum sampler_counter counter, pid_t tid, const struct channel *channel,
                      uint64_t *id)
{
    AUTO_CLOSE int event = counter_open(attr, tid, channel->cpu);
    if (event < 0 ||
        (set->marks && counter != COUNTER_BOOKKEEPING && !marks_guard(set->marks, event)))
        return -1;
    if (!set->marks && counter == COUNTER_SAMPLES)
        stack_probe_attach(set->probe, event);
    if (ioctl(event, PERF_EVENT_IOC_ID, id) != 0 ||
        ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, channel->descriptor) != 0)
        return -1;
    word_map_put(&set->opened_for, *id)->number = (uint64_t)tid;
    int opened = event;
    event = -1;
    return opened;
}

/* Returns false with errno set. */
static bool open_twins(struct event_set *set, enum event_role role, pid_t tid,
                       struct channel *channel)
{
    static const enum sampler_counter counters[] = {COUNTER_BOOKKEEPING, COUNTER_SAMPLES,
                                                    COUNTER_SAMPLES, COUNTER_SWITCHES};
    enum sampler_counter counter = counters[role];
    size_t wanted = counter == COUNTER_SAMPLES && set->options.counter.is_clock ? 2 : 1;
    struct perf_event_attr attr = role_attr(set, role);
    if (attr.type == PERF_TYPE_RAW)
        attr.type = cpus_raw_type(DEVICES, channel->cpu);
    int events[2] = {-1, -1};
    uint64_t ids[2] = {0};
    size_t count = 0;
    while (count < wanted &&
           (events[count] = open_event(set, &attr, counter, tid, channel, &ids[count])) >= 0) {
        count++;
        attr.enable_on_exec = 0;
    }
    if (count) {
        record_decoder_declare(set->decoder, &attr, ids, count, counter);
        twins_add(&set->events[role], events, ids);
        if (tid == ANY_THREAD && role == ROLE_BOOKKEEPING)
            channel->witness = (struct witness){true, events[0]};
    }
    return count == wanted;
}

/* On the channels from FIRST up to END. Returns false with errno set. */
static bool open_thread(struct event_set *set, pid_t tid, size_t first, size_t end)
{
    for (enum event_role role = 0; role < EVENT_ROLES; role++) {
        if (role == ROLE_SWITCHES && !set->options.glimpse.accept)
            continue;
        for (size_t i = first; i < end; i++) {
            struct channel *channel = &set->channels.items[i];
            if (channel->is_for_samples != (role == ROLE_NARROW || role == ROLE_WIDE) ||
                open_twins(set, role, tid, channel))
                continue;
            /* One kind of core may lack the counter. The thread may have ended, or the CPU gone. */
            if (errno != ENOENT && errno != ESRCH && errno != ENODEV)
                return false;
            set->misses_cpus |= errno == ENOENT;
        }
    }
    return true;
}

/* A process is marked before its children are listed, so that none is born in between. */
static void find_processes(const struct event_set *set, pid_vector *processes)
{
    processes->count = 0;
    vector_push(processes, set->options.pid);
    for (size_t i = 0; i < processes->count && set->options.wants_children; i++) {
        if (set->marks)
            marks_put(set->marks, processes->items[i]);
        family_find_children(processes->items[i], processes);
    }
}

static void find_new_threads(const pid_vector *processes, struct word_map *seen, pid_vector *found)
{
    AUTO_VECTOR pid_vector threads = {0};
    found->count = 0;
    vector_each (pid, processes) {
        error_destroy(process_threads(*pid, &threads));
        vector_each (tid, &threads) {
            if (word_map_find(seen, (uint64_t)*tid))
                continue;
            word_map_put(seen, (uint64_t)*tid)->number = (uint64_t)*pid;
            vector_push(found, *tid);
        }
    }
}

static void drop_process(pid_vector *processes, pid_t pid)
{
    size_t kept = 0;
    vector_each (other, processes)
        if (*other != pid)
            processes->items[kept++] = *other;
    processes->count = kept;
}

/* A thread that is born meanwhile may or may not inherit events, so look until none is new. */
static struct error *open_threads(struct event_set *set, pid_vector *processes, size_t first)
{
    AUTO_VECTOR pid_vector threads = {0}, refused = {0};
    CLEANUP(word_map_deinit) struct word_map seen = {0};
    for (int scan = 0; scan < MAX_THREAD_SCANS && (!scan || threads.count); scan++) {
        if (!first)
            find_processes(set, processes);
        find_new_threads(processes, &seen, &threads);
        set->may_sample_twice |= scan > 0 && threads.count;
        vector_each (tid, &threads) {
            pid_t pid = (pid_t)word_map_find(&seen, (uint64_t)*tid)->number;
            if (open_thread(set, *tid, first, set->channels.count))
                continue;
            int number = errno;
            /* A thread that has ended belongs to root. */
            if (!process_is_thread_running(*tid))
                continue;
            if (pid == set->options.pid || (number != EACCES && number != EPERM))
                return refusal(set, number);
            vector_push(&refused, set->refused_child = pid);
        }
    }
    vector_each (pid, &refused)
        drop_process(processes, *pid);
    return NULL;
}

/* A descendant may have moved to another cpuset. */
static struct cpus cpus_of(const struct event_set *set, const pid_vector *processes)
{
    struct cpus cpus = cpus_allowed(set->options.pid);
    vector_each (pid, processes)
        cpus_add_affinity(&cpus, *pid);
    return cpus;
}

static struct error *open_cpus(struct event_set *set, const struct cpus *cpus,
                               pid_vector *processes)
{
    size_t first = set->channels.count;
    struct perf_event_attr idle = idle_attr(set);
    if (!channels_open(&set->channels, &idle, cpus))
        return errno != EPERM && errno != ENOMEM
                   ? refusal(set, errno)
                   : error_create(ERROR_SYSTEM,
                                  "cannot sample: too little locked memory is left for the "
                                  "kernel's buffers; stop other profilers, or raise \"ulimit -l\" "
                                  "or kernel.perf_event_mlock_kb");
    if (first == set->channels.count)
        return NULL;
    if (!set->marks)
        return open_threads(set, processes, first);
    return open_thread(set, ANY_THREAD, first, set->channels.count) ? NULL : refusal(set, errno);
}

struct error *event_set_open(struct event_set *set, pid_vector *processes)
{
    for (enum event_role role = 0; role < EVENT_ROLES; role++)
        set->events[role].period = sampler_period(set->options.frequency);
    TRY(try_kernel(set));
    set->probe = stack_probe_create();
    find_processes(set, processes);
    struct cpus cpus = cpus_of(set, processes);
    set->marks = try_marks(set, &cpus);
    TRY(open_cpus(set, &cpus, processes));
    if (set->marks)
        find_processes(set, processes);
    set->options.on_exec = SAMPLING_OFF;
    return set->events[ROLE_WIDE].pairs.count && process_is_running(set->options.pid)
               ? NULL
               : refusal(set, ESRCH);
}

/* A CPU that goes offline, as when the machine sleeps, ends its events for good. Their time stops.
 */
static bool has_ended(struct witness *witness)
{
    uint64_t count_and_time[2], before = witness->time;
    if (!witness->exists ||
        read(witness->event, count_and_time, sizeof count_and_time) != sizeof count_and_time)
        return false;
    witness->time = count_and_time[1];
    return witness->time == before;
}

bool event_set_follow_cpus(struct event_set *set, pid_vector *processes)
{
    size_t before = set->events[ROLE_WIDE].pairs.count;
    for (size_t i = 0; i < set->channels.count; i += CHANNELS_OF_A_CPU)
        if (has_ended(&set->channels.items[i + CHANNELS_OF_A_CPU - 1].witness))
            set->misses_new_cpus |= !open_thread(set, ANY_THREAD, i, i + CHANNELS_OF_A_CPU);
    struct cpus cpus = cpus_of(set, processes);
    AUTO_ERROR struct error *error = open_cpus(set, &cpus, processes);
    set->misses_new_cpus |= error != NULL;
    return set->events[ROLE_WIDE].pairs.count > before;
}

void event_set_deinit(struct event_set *set)
{
    for (enum event_role role = 0; role < EVENT_ROLES; role++)
        twins_deinit(&set->events[role]);
    channels_deinit(&set->channels);
    marks_destroy(set->marks);
    stack_probe_destroy(set->probe);
    word_map_deinit(&set->opened_for);
}

static uint64_t lost_by(int event)
{
    uint64_t count_and_lost[2];
    return event >= 0 && read(event, count_and_lost, sizeof count_and_lost) == sizeof count_and_lost
               ? count_and_lost[1]
               : 0;
}

uint64_t event_set_lost(const struct event_set *set)
{
    uint64_t lost = 0;
    for (enum event_role role = ROLE_NARROW; role <= ROLE_WIDE; role++) {
        vector_each (pair, &set->events[role].pairs)
            lost += lost_by(pair->events[0]) + lost_by(pair->events[1]);
    }
    return lost;
}
