/* What can be sampled, and what to do when the kernel refuses. */
#pragma once

#include "util/error.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct counter {
    const char *name;
    uint32_t type;
    uint64_t config;
    bool is_clock; /* its periods are nanoseconds */
};

/* NAME is one of perf's generic events, or rNNNN for a raw one. It must outlive COUNTER. */
MUST_CHECK struct error *counter_find(const char *name, struct counter *counter);

/* perf_event_open(2), with close-on-exec. Returns -1 with errno set. */
int counter_open(const struct perf_event_attr *attr, pid_t tid, int cpu);

/* Turns the errno value of a failed counter_open for PID into its cause and remedy. */
struct error *counter_refusal(int number, const struct counter *counter, uint32_t frequency,
                              pid_t pid);
