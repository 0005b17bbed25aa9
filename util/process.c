#include "util/process.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    MAX_PROC_FILE = 256 << 20,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILD_SYSTEM_TIME = 17,
    STAT_START_TIME = 22
};

static struct error *read_proc(pid_t pid, const char *name, struct buffer *out)
{
    AUTO_FREE char *path = format_string("/proc/%d/%s", pid, name);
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
    TRY(read_proc(pid, "status", &lines));
    TRY(read_proc(pid, "stat", &fields));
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
        .user_time = stat_time(after_name, STAT_USER_TIME),
        .system_time =
            stat_time(after_name, STAT_SYSTEM_TIME) + stat_time(after_name, STAT_CHILD_SYSTEM_TIME),
    };
    snprintf(status->name, sizeof status->name, "%.*s", (int)(after_name - name - 1), name + 1);
    return NULL;
}

char *process_command_line(pid_t pid)
{
    AUTO_BUFFER struct buffer words = {0};
    AUTO_ERROR struct error *error = read_proc(pid, "cmdline", &words);
    if (error || !words.size)
        return NULL;
    AUTO_VECTOR VECTOR(char *) starts = {0};
    for (size_t at = 0; at < words.size; at += strlen(words.bytes + at) + 1)
        vector_push(&starts, words.bytes + at);
    vector_push(&starts, NULL);
    return text_shell_command(starts.items);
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
    TRY(read_proc(pid, "maps", &text));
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
        error_destroy(read_proc(pid, name, &list));
        long child;
        for (char *at = list.bytes; at && (child = strtol(at, &at, 10)) > 0;)
            vector_push(children, (pid_t)child);
    }
}

size_t process_read(pid_t pid, uint64_t address, void *to, size_t size)
{
    struct iovec local = {to, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}
