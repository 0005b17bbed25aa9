/* What a source of samples tells the pipeline, in order of time. Live runs and files agree here. */
#pragma once

#include "arch/processor.h"
#include "arch/second_stack.h"
#include "util/error.h"
#include "util/wait.h"

/* The most addresses that one callchain can hold, since a record is below 64 KiB. */
enum { MAX_CALLCHAIN = 8192 };

enum event_type {
    EVENT_SAMPLE,
    EVENT_MAPPING,
    EVENT_NAME, /* a thread got a name, perhaps by exec */
    EVENT_FORK, /* a new thread or process */
    EVENT_EXIT,
    EVENT_LOST,
    EVENT_THROTTLE,
    EVENT_SWITCH,
};

struct callchain {
    const uint64_t *addresses; /* innermost first, without context markers */
    size_t count;
};

struct sample {
    uint64_t period;  /* 1 if the source does not say */
    uint32_t repeats; /* it stands for this many further samples, each with that period */
    uint32_t cpu;     /* 0 if it was not recorded */
    bool is_asleep;   /* the thread was off the CPUs */
    /* The sampled address is the first of one of these, even when no callchain was recorded. */
    struct callchain kernel, user;
    bool callchain_is_full;            /* it met a limit or never came, so callers are missing */
    bool callchain_is_branches;        /* callers are call instructions, not return addresses */
    bool is_in_guest;                  /* in a guest or hypervisor: its addresses are not ours */
    uint64_t cookie;                   /* not 0 if it waited for its callers: perf/deferred.h */
    const struct registers *registers; /* of user mode; NULL if not recorded or not 64-bit */
    struct stack_window stack;         /* empty if not recorded */
    const struct second_stack *second_stack; /* or NULL */
    const struct wait *wait;                 /* NULL unless it is of elapsed time */
    const char *object_type;                 /* of what was allocated; or NULL */
};

struct mapping_event {
    uint64_t start, size, offset;
    const char *path;
    bool is_kernel;
    bool is_executable;
    bool is_writable; /* false if unknown */
    uint32_t major, minor;
    uint64_t inode; /* 0 if unknown */
    struct build_id build_id;
};

/* Pointers in an event live until the sink returns. */
struct event {
    enum event_type type;
    uint64_t time;    /* 0 if the source has none */
    int32_t pid, tid; /* -1 if unknown */
    uint32_t counter; /* which of the source's counters a sample, loss or throttle is of */
    union {
        struct sample sample;
        struct mapping_event mapping;
        struct {
            const char *text;
            bool is_exec;
        } name;
        struct {
            int32_t parent_pid, parent_tid;
            bool is_synthesized; /* perf describes a task that was already running */
        } fork;
        uint64_t lost; /* records */
        struct {
            bool is_out;
            bool is_preempted; /* the thread could have gone on */
        } context_switch;
    };
};

/* An error stops the source, which passes it on. */
struct event_sink {
    struct error *(*accept)(void *context, const struct event *event);
    void *context;
};
