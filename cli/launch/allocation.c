#include "cli/launch/allocation.h"

#include "cli/launch/allocation_ring.h"
#include "cli/launch/tracee.h"
#include "perf/live/running.h"
#include "record/pipeline.h"
#include "symbols/heap/syntax.h"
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
/* For so long, the spans after a sample wait with it for its type. */
#define LONGEST_TYPE_WAIT (10 * SECOND)

/* A sample that awaits its type; there is none while its count is 0. */
struct waiting_sample {
    struct ring_record record;
    VECTOR(uint64_t) addresses;
};

/* What we know of a ring. Its words are the program's to spoil, so we keep our own copies. */
struct sender {
    pid_t pid; /* 0 while the ring is free */
    uint64_t read, lost, forks;
    uint64_t looked;
    struct waiting_sample waiting[RING_TICKETS];
};

struct allocation {
    int segment;
    struct allocation_ring *rings;
    struct sender senders[RING_COUNT];
    struct pipeline *pipeline;
    struct event_sink sink;
    struct thread_selection selection;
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

struct error *allocation_create(const struct arguments *arguments, struct allocation **result)
{
    AUTO_ALLOCATION struct allocation *allocation = allocate(1, sizeof *allocation);
    allocation->delay = arguments_nanoseconds(arguments, "delay", 0);
    allocation->duration = arguments_nanoseconds(arguments, "duration", 0);
    TRY(share_rings(allocation));
    if (arguments_have(arguments, "tid"))
        word_map_put(&allocation->selection.tids, (uint64_t)arguments_number(arguments, "tid", 0));
    struct pipeline_options options = {
        .symbols = {.machine = MACHINE_HOST,
                    .is_live = true,
                    .is_monotonic = true,
                    .journal = arguments_text(arguments, "journal", NULL)},
        .max_samples = (uint64_t)arguments_number(arguments, "max-samples", 0),
        .selection = &allocation->selection,
    };
    TRY(pipeline_create(&options, &allocation->pipeline));
    pipeline_add_counter(allocation->pipeline, "alloc", UNIT_BYTES);
    allocation->sink = pipeline_sink(allocation->pipeline);
    *result = TAKE(allocation);
    return NULL;
}

int allocation_segment(const struct allocation *allocation)
{
    return allocation->segment;
}

struct error *allocation_load(struct allocation *allocation, struct launch *launch)
{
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
    word_map_deinit(&allocation->selection.tids);
    for (size_t i = 0; i < RING_COUNT; i++)
        for (size_t j = 0; j < RING_TICKETS; j++)
            vector_deinit(&allocation->senders[i].waiting[j].addresses);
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
    sender->pid = (pid_t)ring->pid;
    sender->read = sender->lost = sender->forks = 0;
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
        pipeline_end_timeline(allocation->pipeline, allocation->until);
    }
    ring->from = allocation->from;
    ring->until = allocation->until;
}

/* TYPE is NULL if it is not known. */
static void deliver_sample(struct allocation *allocation, pid_t pid,
                           const struct ring_record *sample, const uint64_t *addresses,
                           const char *type)
{
    /* A byte before a return address lies the call. No frame here is half made. */
    uint64_t calls[RING_DEPTH];
    calls[0] = 0;
    for (size_t i = 0; i < sample->length; i++)
        calls[i] = addresses[i] - 1;
    struct event event = {EVENT_SAMPLE, sample->time, pid, (int32_t)sample->tid};
    event.sample = (struct sample){
        .period = sample->bytes / sample->count,
        .repeats = (uint32_t)sample->count - 1,
        .user = {calls, MAX(sample->length, 1)},
        .callchain_is_full = sample->length == RING_DEPTH,
        .callchain_is_branches = true,
        .object_type = type,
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

static void deliver_waiting(struct allocation *allocation, struct sender *sender, uint64_t ticket,
                            const char *type)
{
    struct waiting_sample *waiting = &sender->waiting[ticket];
    if (waiting->record.count)
        deliver_sample(allocation, sender->pid, &waiting->record, waiting->addresses.items, type);
    waiting->record.count = waiting->addresses.count = 0;
}

static void accept_sample(struct allocation *allocation, struct sender *sender,
                          const struct ring_record *sample, const uint64_t *addresses)
{
    if (sample->ticket >= RING_TICKETS) {
        deliver_sample(allocation, sender->pid, sample, addresses,
                       sample->ticket == CONS_TICKET ? "COMMON-LISP:CONS" : NULL);
        return;
    }
    deliver_waiting(allocation, sender, sample->ticket, NULL);
    struct waiting_sample *waiting = &sender->waiting[sample->ticket];
    waiting->record = *sample;
    for (size_t i = 0; i < sample->length; i++)
        vector_push(&waiting->addresses, addresses[i]);
}

static void accept_type(struct allocation *allocation, struct sender *sender,
                        const struct ring_record *type, const uint64_t *characters)
{
    AUTO_BUFFER struct buffer package = {0}, symbol = {0}, name = {0};
    for (size_t i = 0; i < type->length; i++)
        syntax_append_code_point(i < type->package_length ? &package : &symbol,
                                 (uint32_t)characters[i]);
    syntax_append_symbol(&name, SYNTAX_SBCL, package.bytes, type->spelling == SPELLING_EXTERNAL,
                         buffer_text(&symbol));
    if (type->ticket < RING_TICKETS)
        deliver_waiting(allocation, sender, type->ticket,
                        buffer_text(type->spelling == SPELLING_PRINTED ? &symbol : &name));
}

/* Takes in the records up to the first sample from BEFORE or later. */
static void read_records(struct allocation *allocation, struct sender *sender,
                         struct allocation_ring *ring, uint64_t before)
{
    enum { FIELDS = sizeof(struct ring_record) / sizeof(uint64_t) };
    uint64_t written = ring->written;
    while (sender->read != written) {
        uint64_t at = sender->read, left = written - at;
        uint64_t words[RING_DEPTH];
        for (size_t i = 0; i < FIELDS; i++)
            words[i] = ring->words[at++ % RING_WORDS];
        struct ring_record record;
        memcpy(&record, words, sizeof record);
        if (left > RING_WORDS || record.length > RING_DEPTH || FIELDS + record.length > left ||
            record.count > UINT32_MAX) {
            ring->read = sender->read = written;
            return;
        }
        if (record.count && record.time >= before)
            return;
        for (size_t i = 0; i < record.length; i++)
            words[i] = ring->words[at++ % RING_WORDS];
        ring->read = sender->read = at;
        (record.count ? accept_sample : accept_type)(allocation, sender, &record, words);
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
        read_records(allocation, sender, ring, before);
        complete = MIN(complete, before);
        read_counts(allocation, sender, ring);
        for (size_t j = 0; j < RING_TICKETS; j++) {
            const struct ring_record *waiting = &sender->waiting[j].record;
            if (has_ended || !hold)
                deliver_waiting(allocation, sender, j, NULL);
            else if (waiting->count && now - waiting->time < LONGEST_TYPE_WAIT)
                complete = MIN(complete, waiting->time);
        }
        if (has_ended)
            free_ring(sender, ring);
    }
    pipeline_advance(allocation->pipeline, complete);
}

bool allocation_step(struct allocation *allocation, int wake)
{
    bool is_woken = poll(&(struct pollfd){wake, POLLIN}, 1, STEP_MILLISECONDS) > 0;
    take_in(allocation, LONGEST_HOLD);
    pipeline_progress(allocation->pipeline);
    return is_woken;
}

struct profile *allocation_take_profile(struct allocation *allocation, const char *command)
{
    uint64_t end = MAX(allocation->from, MIN(allocation->until, clock_now()));
    for (size_t i = 0; i < RING_COUNT; i++)
        allocation->rings[i].until = 1;
    if (!allocation->from)
        return NULL;
    take_in(allocation, 0);

    struct profile *profile = pipeline_take_profile(allocation->pipeline);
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
