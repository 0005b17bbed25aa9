#include "cli/launch/allocation.h"

#include "cli/launch/allocation_ring.h"
#include "cli/launch/tracee.h"
#include "perf/live/running.h"
#include "record/pipeline.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/shm.h>

enum { STEP_MILLISECONDS = 5 };

/* How often we look for new libraries, and for the end of a Lisp. */
#define LOOK_INTERVAL (250 * MILLISECOND)
/* How long samples may wait for the journal to catch up. */
#define LONGEST_HOLD (2 * SECOND)

/* A sample is in its ring this long after its time, at the latest. */
#define SENDING_TIME (100 * MILLISECOND)

/* What we know of a ring. Its words are the program's to spoil, so we keep our own copies. */
struct sender {
    pid_t pid; /* 0 while the ring is free */
    uint64_t read, lost, forks;
    uint64_t looked;
};

struct allocation {
    int segment;
    struct allocation_ring *rings;
    struct sender senders[RING_COUNT];
    struct pipeline *pipeline;
    struct event_sink sink;
    char *const *command;
    uint64_t delay, duration;
    uint64_t from, until; /* 0 before the first Lisp has come */
    pid_vector processes;
    uint64_t forks;
};

bool allocation_is_wanted(const struct arguments *arguments)
{
    return strcmp(arguments_text(arguments, "event", ""), "alloc") == 0;
}

/* It is removed at once, so it lasts only while somebody has it attached. Linux lets others attach
 * it until then. */
static struct error *share_rings(struct allocation *allocation)
{
    size_t size = RING_COUNT * sizeof *allocation->rings;
    allocation->segment = shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600);
    void *rings = allocation->segment < 0 ? NULL : shmat(allocation->segment, NULL, 0);
    int number = errno;
    if (rings)
        shmctl(allocation->segment, IPC_RMID, NULL);
    if (!rings || (intptr_t)rings == -1)
        return error_create(ERROR_LIMIT,
                            "-e alloc cannot get %zu MB of shared memory: %s; raise kernel.shmmax "
                            "or ulimit -v",
                            size >> 20, strerror(number));
    allocation->rings = rings;
    return NULL;
}

struct error *allocation_create(const struct arguments *arguments, struct launch *launch,
                                struct allocation **result)
{
    AUTO_ALLOCATION struct allocation *allocation = allocate(1, sizeof *allocation);
    allocation->command = arguments->operands;
    allocation->delay = arguments_nanoseconds(arguments, "delay", 0);
    allocation->duration = arguments_nanoseconds(arguments, "duration", 0);
    TRY(share_rings(allocation));
    struct pipeline_options options = {.machine = MACHINE_HOST,
                                       .symbols = {.is_live = true, .is_monotonic = true}};
    TRY(pipeline_create(&options, &allocation->pipeline));
    pipeline_add_counter(allocation->pipeline, "alloc", UNIT_BYTES);
    allocation->sink = pipeline_sink(allocation->pipeline);

    /* If our code could not be loaded, that has been said, and the program goes on. */
    AUTO_FREE char *form =
        format_string("(CL:IGNORE-ERRORS (CL:FUNCALL (CL:INTERN \"PROFILE-ALLOCATION-UNTIL-EXIT\" "
                      "\"LISP-PERF-ALLOCATION\") %d.))",
                      allocation->segment);
    struct launch_code code = {SYSTEM_ALLOCATION, .first_form = form, .expects_lisp = true};
    if (!launch_load(launch, &code))
        return error_create(ERROR_UNSUPPORTED,
                            "-e alloc works only with SBCL, and needs our code in it: %s; "
                            "(lisp-perf:profile ...) counts the bytes of chosen functions",
                            launch_obstacle(launch));
    *result = TAKE(allocation);
    return NULL;
}

void allocation_destroy_indirect(struct allocation **address)
{
    struct allocation *allocation = TAKE(*address);
    if (!allocation)
        return;
    if (allocation->rings)
        shmdt(allocation->rings);
    pipeline_destroy_indirect(&allocation->pipeline);
    vector_deinit(&allocation->processes);
    free(allocation);
}

/* Only a file's reader has reasons to fail; the pipeline has none. */
static void deliver(struct allocation *allocation, const struct event *event)
{
    error_destroy(allocation->sink.accept(allocation->sink.context, event));
}

/* Returns false if the process has ended. */
static bool look_at(struct allocation *allocation, struct sender *sender)
{
    sender->looked = clock_now();
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(sender->pid, &status);
    if (gone)
        return false;
    error_destroy(running_describe(sender->pid, 0, &allocation->sink));
    return true;
}

static void greet(struct allocation *allocation, struct sender *sender,
                  struct allocation_ring *ring)
{
    struct symbolizer *symbolizer = pipeline_symbolizer(allocation->pipeline);
    *sender = (struct sender){.pid = (pid_t)ring->pid};
    vector_push(&allocation->processes, sender->pid);
    /* An earlier Lisp may have had its ID. */
    symbolizer_exit(symbolizer, sender->pid);
    look_at(allocation, sender);
    process_names_open(known_process_names(symbolizer_process(symbolizer, sender->pid)));
    symbolizer_refresh(symbolizer);
    if (!allocation->from) {
        allocation->from = clock_now() + allocation->delay;
        allocation->until =
            allocation->duration ? allocation->from + allocation->duration : FOREVER;
        pipeline_start_timeline(allocation->pipeline, allocation->from, 0);
    }
    ring->from = allocation->from;
    ring->until = allocation->until;
}

static void deliver_sample(struct allocation *allocation, pid_t pid,
                           const struct ring_sample *sample, const uint64_t *calls)
{
    struct event event = {EVENT_SAMPLE, sample->time, pid, (int32_t)sample->tid};
    event.sample = (struct sample){
        .period = sample->bytes / sample->count,
        .repeats = (uint32_t)sample->count - 1,
        .user = {calls, sample->depth},
        .callchain_is_full = sample->depth == RING_DEPTH,
        .callchain_is_branches = true,
    };
    /* One of a large object's samples takes the remainder, so that its size stays exact. */
    uint64_t remainder = sample->bytes % sample->count;
    if (remainder) {
        event.sample.repeats--;
        deliver(allocation, &event);
        event.sample.repeats = 0;
        event.sample.period += remainder;
    }
    deliver(allocation, &event);
}

/* Takes in the samples from before BEFORE. */
static void read_samples(struct allocation *allocation, struct sender *sender,
                         struct allocation_ring *ring, uint64_t before)
{
    uint64_t written = ring->written;
    while (sender->read != written) {
        uint64_t at = sender->read;
        uint64_t words[sizeof(struct ring_sample) / sizeof at];
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = ring->words[at++ % RING_WORDS];
        struct ring_sample sample;
        memcpy(&sample, words, sizeof sample);
        uint64_t left = written - sender->read;
        if (left > RING_WORDS || sample.depth > RING_DEPTH ||
            COUNT_OF(words) + sample.depth > left || !sample.count || sample.count > UINT32_MAX) {
            ring->read = sender->read = written;
            return;
        }
        if (sample.time >= before)
            return;
        /* A byte before a return address lies the call. No frame here is half made. */
        uint64_t calls[RING_DEPTH];
        calls[0] = 0;
        for (size_t i = 0; i < sample.depth; i++)
            calls[i] = ring->words[at++ % RING_WORDS] - 1;
        ring->read = sender->read = at;
        sample.depth = MAX(sample.depth, 1);
        deliver_sample(allocation, sender->pid, &sample, calls);
    }
}

static void read_counts(struct allocation *allocation, struct sender *sender,
                        struct allocation_ring *ring)
{
    uint64_t lost = ring->lost, forks = ring->forks;
    if (lost > sender->lost)
        deliver(allocation, &(struct event){EVENT_LOST, MIN(clock_now(), allocation->until),
                                            sender->pid, sender->pid, .lost = lost - sender->lost});
    sender->lost = lost;
    for (; sender->forks < forks; sender->forks++) {
        /* A child counts itself before it stores its ID. */
        pid_t child = (pid_t)atomic_exchange(&ring->children[sender->forks % RING_CHILDREN], 0);
        if (child <= 0)
            return;
        vector_push(&allocation->processes, child);
        allocation->forks++;
    }
}

static void free_ring(struct sender *sender, struct allocation_ring *ring)
{
    ring->until = ring->written = ring->read = ring->lost = ring->forks = 0;
    ring->pid = 0;
    sender->pid = 0;
}

/* Takes in what the Lisps have sent, but holds back for up to HOLD what cannot be named yet. */
static void take_in(struct allocation *allocation, uint64_t hold)
{
    struct symbolizer *symbolizer = pipeline_symbolizer(allocation->pipeline);
    uint64_t complete = clock_now() - (hold ? SENDING_TIME : 0);
    for (size_t i = 0; i < RING_COUNT; i++) {
        struct sender *sender = &allocation->senders[i];
        struct allocation_ring *ring = &allocation->rings[i];
        if (hold && !sender->pid && (pid_t)ring->pid > 0)
            greet(allocation, sender, ring);
        if (!sender->pid)
            continue;
        bool has_ended =
            clock_now() - sender->looked > LOOK_INTERVAL && !look_at(allocation, sender);
        uint64_t now = clock_now();
        symbolizer_refresh(symbolizer);
        uint64_t horizon = has_ended ? now : symbolizer_horizon(symbolizer);
        uint64_t before = MIN(now, MAX(horizon, now - hold));
        read_samples(allocation, sender, ring, before);
        complete = MIN(complete, before);
        read_counts(allocation, sender, ring);
        if (has_ended)
            free_ring(sender, ring);
    }
    pipeline_advance(allocation->pipeline, complete);
}

struct profile *allocation_record(struct allocation *allocation, struct child *child)
{
    while (!child->has_ended && !child->stop_signal) {
        poll(&(struct pollfd){child->signals, POLLIN}, 1, STEP_MILLISECONDS);
        child_poll(child);
        take_in(allocation, LONGEST_HOLD);
    }
    uint64_t end = MAX(allocation->from, MIN(allocation->until, clock_now()));
    for (size_t i = 0; i < RING_COUNT; i++)
        allocation->rings[i].until = 1;
    if (!allocation->from)
        return NULL;
    take_in(allocation, 0);

    struct profile *profile = pipeline_take_profile(allocation->pipeline);
    AUTO_FREE char *command = text_shell_command(allocation->command);
    profile->command = profile_string(profile, command);
    profile->duration = end - allocation->from;
    profile->started = (clock_read(CLOCK_REALTIME) - clock_now() + allocation->from) / MILLISECOND;
    if (allocation->forks)
        profile_note(profile, "-e alloc leaves out forked children; %s of them allocated",
                     text_grouped(allocation->forks).text);
    return profile;
}

const pid_vector *allocation_processes(const struct allocation *allocation)
{
    return &allocation->processes;
}

struct search {
    int segment;
    bool is_found;
};

static void find_segment(void *context, const struct process_region *region)
{
    struct search *search = context;
    search->is_found |=
        region->inode == (uint64_t)search->segment && text_starts_with(region->path, "/SYSV");
}

/* The front and the recorder have the segment too. */
void allocation_survivors(const struct allocation *allocation, pid_vector *survivors)
{
    struct shmid_ds status;
    bool has_others = shmctl(allocation->segment, IPC_STAT, &status) == 0 && status.shm_nattch > 2;
    DIR *processes = has_others ? opendir("/proc") : NULL;
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct search search = {allocation->segment};
        if (pid > 0 && !tracee_shares(pid, "exe"))
            error_destroy(process_each_region(pid, find_segment, &search));
        if (search.is_found)
            vector_push(survivors, pid);
    }
    closedir(processes);
}
