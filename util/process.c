#include "util/process.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    MAX_PROC_FILE = 256 << 20,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILD_USER_TIME = 16,
    STAT_CHILD_SYSTEM_TIME = 17,
    STAT_START_TIME = 22
};

/* Once it has ended, a thread has no link to the program, nor a memory, a root or a command line.
 */
bool process_is_thread_running(pid_t tid)
{
    char path[sizeof "/proc/-2147483648/exe"];
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    return readlink(path, &(char){0}, 1) >= 0 || errno != ENOENT;
}

/* Returns the oldest thread of PID that has not ended, which is nearly always PID itself; or 0. */
static pid_t running_thread(pid_t pid)
{
    if (process_is_thread_running(pid))
        return pid;
    AUTO_VECTOR pid_vector threads = {0};
    error_destroy(process_threads(pid, &threads));
    vector_each (tid, &threads)
        if (process_is_thread_running(*tid))
            return *tid;
    return 0;
}

char *process_path(pid_t pid, const char *name)
{
    return format_string("/proc/%d/%s", running_thread(pid) ?: pid, name);
}

struct error *process_read_entry(pid_t pid, const char *name, struct buffer *out)
{
    AUTO_FREE char *path = process_path(pid, name);
    return file_read(path, MAX_PROC_FILE, out);
}

static struct error *read_own_entry(pid_t tid, const char *name, struct buffer *out)
{
    AUTO_FREE char *path = format_string("/proc/%d/%s", tid, name);
    return file_read(path, MAX_PROC_FILE, out);
}

/* Returns the last number on the line that starts with LABEL, or FALLBACK. */
static long last_number(const char *status, const char *label, long fallback)
{
    const char *line = strstr(status, label);
    if (!line)
        return fallback;
    const char *tab = memrchr(line, '\t', (size_t)(strchrnul(line + 1, '\n') - line));
    return tab ? strtol(tab, NULL, 10) : fallback;
}

/* FIELD counts from 1, as in proc(5). AFTER_NAME is the parenthesis that ends field 2. */
static uint64_t stat_time(const char *after_name, int field)
{
    const char *at = after_name;
    for (int i = 2; i < field && *at; i++)
        at = strchrnul(at + 1, ' ');
    return strtoull(at, NULL, 10) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

struct error *process_status(pid_t pid, struct process_status *status)
{
    AUTO_BUFFER struct buffer lines = {0};
    AUTO_BUFFER struct buffer fields = {0};
    TRY(read_own_entry(pid, "status", &lines));
    TRY(read_own_entry(pid, "stat", &fields));
    const char *name = strchr(buffer_text(&fields), '(');
    const char *after_name = strrchr(buffer_text(&fields), ')');
    if (!name || !after_name || !after_name[1])
        return error_system(ESRCH, "/proc/%d/stat", pid);

    uint64_t booted = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    *status = (struct process_status){
        .pid = (pid_t)last_number(buffer_text(&lines), "\nTgid:", pid),
        .inner_pid = (pid_t)last_number(buffer_text(&lines), "\nNSpid:", pid),
        .owner = (uid_t)last_number(buffer_text(&lines), "\nUid:", 0),
        .is_zombie = after_name[2] == 'Z' || after_name[2] == 'X',
        .started = booted + stat_time(after_name, STAT_START_TIME),
        .user_time =
            stat_time(after_name, STAT_USER_TIME) + stat_time(after_name, STAT_CHILD_USER_TIME),
        .system_time =
            stat_time(after_name, STAT_SYSTEM_TIME) + stat_time(after_name, STAT_CHILD_SYSTEM_TIME),
    };
    snprintf(status->name, sizeof status->name, "%.*s", (int)(after_name - name - 1), name + 1);
    return NULL;
}

bool process_is_running(pid_t pid)
{
    struct process_status status = {0};
    AUTO_ERROR struct error *gone = process_status(pid, &status);
    if (gone || !status.is_zombie)
        return !gone;
    AUTO_VECTOR pid_vector threads = {0};
    error_destroy(process_threads(pid, &threads));
    return threads.count > 1;
}

struct error *process_words(pid_t pid, const char *name, struct buffer *text, word_vector *words)
{
    TRY(process_read_entry(pid, name, text));
    for (size_t at = 0; at < text->size; at += strlen(text->bytes + at) + 1)
        vector_push(words, text->bytes + at);
    vector_push(words, NULL);
    return NULL;
}

char *process_command_line(pid_t pid)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_VECTOR word_vector words = {0};
    AUTO_ERROR struct error *error = process_words(pid, "cmdline", &text, &words);
    return error || !text.size ? NULL : text_shell_command((char *const *)words.items);
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". */
static bool parse_region(const char *line, struct process_region *region)
{
    char access[4];
    int path;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4c %" SCNx64 " %x:%x %" SCNu64 " %n", &region->start,
               &region->end, access, &region->offset, &region->major, &region->minor,
               &region->inode, &path) != 7)
        return false;
    region->writable = access[1] == 'w';
    region->executable = access[2] == 'x';
    region->path = line + path;
    return true;
}

struct error *process_each_region(pid_t pid,
                                  void (*visit)(void *context, const struct process_region *region),
                                  void *context)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(process_read_entry(pid, "maps", &text));
    char *rest = text.bytes;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct process_region region;
        if (parse_region(line, &region))
            visit(context, &region);
    }
    return NULL;
}

struct error *process_threads(pid_t pid, pid_vector *threads)
{
    AUTO_FREE char *path = format_string("/proc/%d/task", pid);
    threads->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return error_system(errno, "%s: cannot open", path);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            vector_push(threads, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    return NULL;
}

void process_children(pid_t pid, pid_vector *children)
{
    AUTO_VECTOR pid_vector threads = {0};
    error_destroy(process_threads(pid, &threads));
    vector_each (thread, &threads) {
        AUTO_FREE char *name = format_string("task/%d/children", *thread);
        AUTO_BUFFER struct buffer list = {0};
        error_destroy(read_own_entry(pid, name, &list));
        long child;
        for (char *at = list.bytes; at && (child = strtol(at, &at, 10)) > 0;)
            vector_push(children, (pid_t)child);
    }
}

static ssize_t read_through(pid_t tid, uint64_t address, void *to, size_t size)
{
    struct iovec local = {to, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0);
}

size_t process_read(pid_t pid, uint64_t address, void *to, size_t size)
{
    static _Thread_local pid_t stand_in; /* for the latest main thread that had ended */
    ssize_t got = read_through(pid, address, to, size);
    if (got >= 0 || errno != ESRCH)
        return (size_t)MAX(got, 0);
    if (stand_in && (syscall(SYS_tgkill, pid, stand_in, 0) == 0 || errno == EPERM))
        got = read_through(stand_in, address, to, size);
    else
        errno = ESRCH;
    if (got < 0 && errno == ESRCH) {
        stand_in = running_thread(pid);
        got = read_through(stand_in ?: pid, address, to, size);
    }
    return (size_t)MAX(got, 0);
}

void process_raise_own_limits(void)
{
    const int resources[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}
