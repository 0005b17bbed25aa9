#include "perf/live/cpus.h"

#include "util/file.h"
#include "util/process.h"

#include <glob.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { WORD_BITS = 8 * sizeof(long), MAX_LIST = 64 << 10 };

bool cpus_have(const struct cpus *cpus, int cpu)
{
    return cpus->words[cpu / WORD_BITS] >> cpu % WORD_BITS & 1;
}

int cpus_count(const struct cpus *cpus)
{
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(cpus->words); i++)
        count += __builtin_popcountl(cpus->words[i]);
    return count;
}

static void add_range(struct cpus *cpus, unsigned long first, unsigned long last)
{
    for (unsigned long cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++)
        cpus->words[cpu / WORD_BITS] |= 1UL << cpu % WORD_BITS;
}

bool cpus_read(const char *path, struct cpus *cpus)
{
    AUTO_BUFFER struct buffer list = {0};
    error_destroy(file_read(path, MAX_LIST, &list));
    *cpus = (struct cpus){0};
    for (char *at = list.bytes; list.size && *at >= '0' && *at <= '9'; at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        add_range(cpus, first, *at == '-' ? strtoul(at + 1, &at, 10) : first);
    }
    return cpus_count(cpus);
}

/* The two versions of cgroups keep it in different places. */
static bool read_cpuset(pid_t pid, struct cpus *cpus)
{
    AUTO_BUFFER struct buffer line = {0};
    error_destroy(process_read_entry(pid, "cpuset", &line));
    const char *name = buffer_text(&line);
    int length = (int)strcspn(name, "\n");
    AUTO_FREE char *second =
        format_string("/sys/fs/cgroup%.*s/cpuset.cpus.effective", length, name);
    AUTO_FREE char *first =
        format_string("/sys/fs/cgroup/cpuset%.*s/cpuset.effective_cpus", length, name);
    return length && (cpus_read(second, cpus) || cpus_read(first, cpus));
}

struct cpus cpus_allowed(pid_t pid)
{
    struct cpus cpus;
    if (!read_cpuset(pid, &cpus) && !cpus_read("/sys/devices/system/cpu/online", &cpus))
        add_range(&cpus, 0, (unsigned long)sysconf(_SC_NPROCESSORS_CONF) - 1);
    cpus_add_affinity(&cpus, pid);
    return cpus;
}

void cpus_add_affinity(struct cpus *cpus, pid_t pid)
{
    struct cpus bound = {0};
    sched_getaffinity(pid, sizeof bound, (cpu_set_t *)&bound);
    for (size_t i = 0; i < COUNT_OF(cpus->words); i++)
        cpus->words[i] |= bound.words[i];
}

uint32_t cpus_raw_type(const char *devices, int cpu)
{
    AUTO_FREE char *pattern = format_string("%s/cpu_*", devices);
    CLEANUP(globfree) glob_t kinds = {0};
    glob(pattern, 0, NULL, &kinds);
    for (size_t i = 0; i < kinds.gl_pathc; i++) {
        AUTO_FREE char *list = format_string("%s/cpus", kinds.gl_pathv[i]);
        AUTO_FREE char *number = format_string("%s/type", kinds.gl_pathv[i]);
        struct cpus cpus;
        long type;
        if (cpus_read(list, &cpus) && cpus_have(&cpus, cpu) && file_read_number(number, &type))
            return (uint32_t)type;
    }
    return PERF_TYPE_RAW;
}
