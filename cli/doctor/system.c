#include "cli/doctor/system.h"

#include "config.h"
#include "perf/live/cpus.h"
#include "perf/live/sampler.h"
#include "symbols/heap/runtime.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/process.h"
#include "util/text.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    USUAL_FREQUENCY = 999,
    DESCRIPTORS_PER_THREAD_AND_CPU = 3,
    MANY_THREADS = 100,
    AMPLE_KILOBYTES_PER_CPU = 1024,
    AMPLE_TMP_MEGABYTES = 32,
};

/* Returns -2, which no setting has, if the kernel lacks it. */
static long setting(const char *name)
{
    AUTO_FREE char *path = format_string("/proc/sys/kernel/%s", name);
    long value;
    return file_read_number(path, &value) ? value : -2;
}

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* The sampler uses all that its hard limit allows, and so do these checks. */
static rlim_t use_whole_limit(int resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_max;
}

static struct error *try_sampling(const char *event, struct sampler_reach *reach)
{
    struct sampler_options options = {.pid = getpid(), .frequency = USUAL_FREQUENCY};
    TRY(counter_find(event, &options.counter));
    struct sampler *sampler;
    TRY(sampler_create(&options, &sampler));
    *reach = sampler_reach(sampler);
    sampler_destroy(sampler);
    return NULL;
}

static bool check_sampling(struct findings *findings, struct sampler_reach *reach)
{
    AUTO_ERROR struct error *refusal = try_sampling("cpu-clock", reach);
    if (refusal) {
        findings_add(findings, FINDING_FAILURE, "sampling", "%s", refusal->message);
        return false;
    }
    findings_add(findings, FINDING_OK, "sampling", "works; kernel.perf_event_paranoid is %ld",
                 setting("perf_event_paranoid"));
    findings_add(findings, reach->sees_kernel ? FINDING_OK : FINDING_NOTE, "kernel frames", "%s",
                 reach->sees_kernel
                     ? "sampled"
                     : "not sampled, so system time is only a total; use sudo, or set "
                       "kernel.perf_event_paranoid=1");
    findings_add(
        findings, reach->sees_short_threads ? FINDING_OK : FINDING_NOTE, "short threads", "%s",
        reach->sees_short_threads
            ? "sampled"
            : "those that end within a period are only counted; sampling them takes root (or "
              "CAP_BPF and CAP_PERFMON), Linux 5.12 with BTF, and a lisp-perf built with libbpf");
    AUTO_ERROR struct error *absence = try_sampling("cycles", &(struct sampler_reach){0});
    findings_add(findings, absence ? FINDING_NOTE : FINDING_OK, "hardware counters", "%s",
                 absence ? absence->message : "-e cycles works");
    return true;
}

static void check_rate(struct findings *findings)
{
    long highest = setting("perf_event_max_sample_rate");
    if (highest < 0)
        return;
    bool is_enough = highest >= USUAL_FREQUENCY;
    findings_add(findings, is_enough ? FINDING_OK : FINDING_NOTE, "sample rate",
                 "kernel.perf_event_max_sample_rate is %ld%s", highest,
                 is_enough ? "" : "; raise it, or lower -F");
}

static void check_locked_memory(struct findings *findings, rlim_t limit, long cpus)
{
    if (limit == RLIM_INFINITY || has_capability(CAP_IPC_LOCK)) {
        findings_add(findings, FINDING_OK, "locked memory", "no limit");
        return;
    }
    long allowance = MAX(setting("perf_event_mlock_kb"), 0);
    uint64_t kilobytes = (uint64_t)allowance + limit / 1024 / (uint64_t)cpus;
    bool is_ample = kilobytes >= AMPLE_KILOBYTES_PER_CPU;
    findings_add(findings, is_ample ? FINDING_OK : FINDING_NOTE, "locked memory",
                 "%s KB for each CPU%s", text_grouped(kilobytes).text,
                 is_ample ? ""
                          : ", so samples of deep stacks may be lost; raise \"ulimit -l\" or "
                            "kernel.perf_event_mlock_kb");
}

static void check_open_files(struct findings *findings, rlim_t limit, long cpus)
{
    uint64_t threads = limit / (DESCRIPTORS_PER_THREAD_AND_CPU * (uint64_t)cpus);
    bool is_ample = threads >= MANY_THREADS;
    findings_add(findings, is_ample ? FINDING_OK : FINDING_NOTE, "open files",
                 "the limit of %s lets attach take on fewer than %s threads%s",
                 text_grouped(limit).text, text_grouped(threads).text,
                 is_ample ? "" : "; raise it with \"ulimit -n\" or LimitNOFILE");
}

static void check_reading(struct findings *findings)
{
    const char *subject = "reading processes";
    const char *loss =
        "attach gets no names from a Lisp's heap, nor the stacks of sleeping threads";
    long scope = setting("yama/ptrace_scope"), copy;
    if (process_read(getpid(), (uintptr_t)&scope, &copy, sizeof copy) != sizeof copy)
        findings_add(findings, FINDING_NOTE, subject,
                     "process_vm_readv is refused, so %s; allow it in the seccomp filter", loss);
    else if (scope >= 3)
        findings_add(findings, FINDING_NOTE, subject,
                     "kernel.yama.ptrace_scope is %ld, so %s; " START_AGENT_REMEDY, scope, loss);
    else if (has_capability(CAP_SYS_PTRACE))
        findings_add(findings, FINDING_OK, subject,
                     has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE)
                         ? "any process"
                         : "this user's own");
    else if (scope > 0)
        findings_add(findings, FINDING_NOTE, subject,
                     "kernel.yama.ptrace_scope is %ld, so %s; use sudo, or set it to 0", scope,
                     loss);
    else
        findings_add(findings, FINDING_OK, subject, "this user's own");
}

static void check_seccomp(struct findings *findings, bool can_sample)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        findings_add(findings, FINDING_OK, "seccomp", "no filter");
    else if (can_sample)
        findings_add(findings, FINDING_OK, "seccomp", "a filter, which allows sampling");
    else
        findings_add(findings, FINDING_NOTE, "seccomp", "a filter; it must allow perf_event_open");
}

static void check_tmp(struct findings *findings)
{
    AUTO_FREE char *path = format_string("/tmp/lisp-perf-doctor-%d", getpid());
    AUTO_ERROR struct error *refusal = output_file_check(path);
    struct statvfs space;
    if (refusal || statvfs("/tmp", &space) != 0) {
        findings_add(findings, FINDING_FAILURE, "/tmp",
                     "%s; the agent keeps its journal there, so make it writable",
                     strerror(refusal ? refusal->number : errno));
        return;
    }
    uint64_t megabytes = (uint64_t)space.f_bavail * space.f_frsize >> 20;
    bool is_ample = megabytes >= AMPLE_TMP_MEGABYTES || !space.f_blocks;
    findings_add(findings, is_ample ? FINDING_OK : FINDING_NOTE, "/tmp", "writable, %s MB free%s",
                 text_grouped(megabytes).text,
                 is_ample ? "" : "; free some space for the agent's journal");
}

static void tell_versions(struct findings *findings)
{
    struct utsname system = {0};
    uname(&system);
    findings_add(findings, FINDING_OK, "versions", "%s on Linux %s, %s, as %s", PACKAGE_STRING,
                 system.release, system.machine, geteuid() == 0 ? "root" : "an ordinary user");
}

bool system_check(struct findings *findings)
{
    tell_versions(findings);
    struct cpus allowed = cpus_allowed(getpid());
    long cpus = cpus_count(&allowed);
    rlim_t locked_memory = use_whole_limit(RLIMIT_MEMLOCK);
    rlim_t open_files = use_whole_limit(RLIMIT_NOFILE);
    struct sampler_reach reach = {0};
    bool can_sample = check_sampling(findings, &reach);
    check_rate(findings);
    check_locked_memory(findings, locked_memory, cpus);
    if (!reach.sees_short_threads)
        check_open_files(findings, open_files, cpus);
    check_reading(findings);
    check_seccomp(findings, can_sample);
    check_tmp(findings);
    return can_sample;
}
