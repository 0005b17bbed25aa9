#include "perf/live/counter.h"

#include "perf/counter_name.h"
#include "util/file.h"
#include "util/process.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct error *counter_find(const char *name, struct counter *counter)
{
    struct perf_event_attr attr = {0};
    if (!counter_name_parse(name, &attr))
        return error_create(ERROR_USAGE,
                            "there is no event \"%s\"; use cpu, wall, alloc, or one of perf's, "
                            "such as cycles, page-faults or a raw rNNNN",
                            name);
    *counter = (struct counter){name, attr.type, attr.config, counter_is_clock(&attr)};
    return NULL;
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
        return error_create(
            ERROR_SYSTEM,
            "cannot sample: a seccomp filter forbids perf_event_open; attach from the host, "
            "add perf_event_open to the service's SystemCallFilter, or give the container "
            "--cap-add SYS_ADMIN (with Docker, PERFMON may be enough)");
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(pid, &status);
    if (!gone && status.owner != geteuid())
        return error_create(
            ERROR_SYSTEM,
            "cannot sample process %d: it belongs to another user (ID %u); run "
            "lisp-perf as that user or with sudo, or give it CAP_PERFMON, " READING_CAPABILITIES,
            pid, status.owner);
    return error_remedy(
        error_system(number, "cannot sample process %d", pid),
        "a security module forbids it, or the process has changed its user or "
        "is not dumpable; run lisp-perf with sudo, or give it CAP_PERFMON, " READING_CAPABILITIES);
}

static struct error *descriptor_refusal(int number)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return error_remedy(error_system(number, "cannot sample"),
                        "each thread takes 5 descriptors for each CPU, and the limit on open files "
                        "is %ju; raise it with \"ulimit -n\" or LimitNOFILE, or use sudo, with "
                        "which threads take none",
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
