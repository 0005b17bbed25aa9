/* Sets of CPUs: which are online, which a process may use, and which are of which kind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_CPUS = 8192 }; /* the most that Linux can be built for */

/* A zeroed set is empty. */
struct cpus {
    unsigned long words[MAX_CPUS / (8 * sizeof(long))];
};

bool cpus_have(const struct cpus *cpus, int cpu);
int cpus_count(const struct cpus *cpus);

/* Reads a file that holds a list such as "0-3,8". Returns false if it is missing or empty. */
bool cpus_read(const char *path, struct cpus *cpus);

/* The CPUs that are online and in PID's cpuset. Within that it may move when it likes. */
struct cpus cpus_allowed(pid_t pid);

/* Adds the CPUs that PID is bound to now. */
void cpus_add_affinity(struct cpus *cpus, pid_t pid);

/*
 * Returns the type for a raw event on CPU. Where there are several kinds of core, each has its own,
 * and PERF_TYPE_RAW means the first. DEVICES is the kernel's folder of sources of events.
 */
uint32_t cpus_raw_type(const char *devices, int cpu);
