#include "perf/counter.h"

#include "util/file.h"
#include "util/process.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct counter counters[] = {
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
};

struct error *counter_find(const char *name, struct counter *counter)
{
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        if (strcmp(name, counters[i].name) == 0) {
            *counter = counters[i];
            return NULL;
        }
    }
    size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    if (!digits || digits > 2 * sizeof counter->config || name[1 + digits])
        return error_create(ERROR_USAGE,
                            "there is no event \"%s\"; use cpu, wall, alloc, or one of perf's, "
                            "such as cycles, page-faults or a raw rNNNN",
                            name);
    *counter = (struct counter){name, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16)};
    return NULL;
}

const char *counter_name(size_t index)
{
    return index < COUNT_OF(counters) ? counters[index].name : NULL;
}

bool counter_is_clock(const struct counter *counter)
{
    return counter->type == PERF_TYPE_SOFTWARE && (counter->config == PERF_COUNT_SW_CPU_CLOCK ||
                                                   counter->config == PERF_COUNT_SW_TASK_CLOCK);
}

int counter_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct error *permission_refusal(int number, pid_t pid)
{
    long paranoid = 0;
    file_read_number("/proc/sys/kernel/perf_event_paranoid", &paranoid);
    bool is_filtered = prctl(PR_GET_SECCOMP) > 0;
    if (paranoid > 2 && (number == EACCES || !is_filtered))
        return error_create(ERROR_SYSTEM,
                            "cannot sample: kernel.perf_event_paranoid is %ld; run \"sysctl "
                            "kernel.perf_event_paranoid=2\" as root, or run lisp-perf with sudo",
                            paranoid);
    if (number != EACCES && is_filtered)
        return error_create(ERROR_SYSTEM,
                            "cannot sample: a seccomp filter forbids perf_event_open; give the "
                            "container --cap-add PERFMON, add perf_event_open to the service's "
                            "SystemCallFilter, or attach from the host");
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(pid, &status);
    if (!gone && status.owner != geteuid())
        return error_create(ERROR_SYSTEM,
                            "cannot sample process %d: it belongs to another user (ID %u); run "
                            "lisp-perf as that user or with sudo, or give it CAP_PERFMON and "
                            "CAP_SYS_PTRACE",
                            pid, status.owner);
    return error_remedy(error_system(number, "cannot sample process %d", pid),
                        "a security module forbids it, or the process has changed its user or "
                        "is not dumpable; run lisp-perf with sudo, or give it CAP_PERFMON");
}

static struct error *descriptor_refusal(int number)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return error_remedy(error_system(number, "cannot sample"),
                        "each thread takes 3 descriptors for each CPU, and the limit on open files "
                        "is %ju; raise it with \"ulimit -n\" or LimitNOFILE",
                        (uintmax_t)limit.rlim_cur);
}

struct error *counter_refusal(int number, const struct counter *counter, uint32_t frequency,
                              pid_t pid)
{
    long highest;
    if (number == EINVAL &&
        file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", &highest) &&
        frequency > highest)
        return error_create(ERROR_SYSTEM,
                            "cannot sample at %u Hz: kernel.perf_event_max_sample_rate is %ld; "
                            "choose a lower rate with -F",
                            frequency, highest);
    switch (number) {
    case EACCES:
    case EPERM:
        return permission_refusal(number, pid);
    case ENOSYS:
        if (prctl(PR_GET_SECCOMP) > 0)
            return permission_refusal(number, pid);
        return error_create(ERROR_UNSUPPORTED, "cannot sample: this kernel has no perf_event_open; "
                                               "use one built with CONFIG_PERF_EVENTS");
    case EMFILE:
    case ENFILE:
        return descriptor_refusal(number);
    case ESRCH:
        return error_create(ERROR_SYSTEM, "process %d has ended", pid);
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
        return error_create(ERROR_UNSUPPORTED,
                            "cannot sample %s: this machine does not count it, as is usual in a "
                            "virtual machine; the default, -e cpu, needs no hardware counter",
                            counter->name);
    default:
        return error_remedy(error_system(number, "cannot sample %s", counter->name),
                            "lisp-perf needs Linux 4.4 or later");
    }
}
