#include "symbols/jit/code_files.h"

#include "symbols/jit/journal.h"
#include "symbols/jit/perf_map.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOURNAL_PATH "/tmp/lisp-perf-%d.dump"
#define MAP_PATH "/tmp/perf-%d.map"

/* File times come from a coarse clock, and a process's start is known only to a tick. */
#define TIME_SLACK (50 * MILLISECOND)

typedef struct error *source_opener(int descriptor, struct code_source **source);

bool code_files_is_jitdump(const char *path)
{
    const char *name = text_base_name(path);
    return (text_starts_with(name, "lisp-perf-") || text_starts_with(name, "jit-")) &&
           text_ends_with(name, ".dump");
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
}

static const char *reason_to_distrust(const struct code_owner *owner, int descriptor)
{
    struct statx status;
    if (statx(descriptor, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) != 0 ||
        !S_ISREG(status.stx_mode))
        return "is not a regular file";
    if (status.stx_uid != owner->user && status.stx_uid != geteuid() && status.stx_uid != 0)
        return "belongs to another user";
    if (nanoseconds(status.stx_mtime) + TIME_SLACK < owner->not_before)
        return "is older than the process";
    if (owner->not_after && status.stx_mask & STATX_BTIME &&
        nanoseconds(status.stx_btime) > owner->not_after + SECOND)
        return "is newer than the recording";
    return NULL;
}

static struct error *open_trusted(const struct code_owner *owner, const char *own_path,
                                  source_opener *open_source, struct code_source **source)
{
    AUTO_FREE char *path = format_string("%s%s", owner->root, own_path);
    *source = NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0 && (errno == ENOENT || errno == ESRCH))
        return NULL;
    if (descriptor < 0 && errno != ELOOP)
        return error_system(errno, "%s was not used", own_path);
    const char *reason =
        descriptor < 0 ? "is a symbolic link" : reason_to_distrust(owner, descriptor);
    if (!reason)
        return error_context(open_source(descriptor, source), "%s", own_path);
    close_indirect(&descriptor);
    return error_create(ERROR_UNSUPPORTED, "%s was not used: it %s", own_path, reason);
}

struct error *code_files_open_journal(const struct code_owner *owner, struct code_source **source)
{
    AUTO_FREE char *usual = format_string(JOURNAL_PATH, owner->inner_pid);
    if (owner->jitdump && text_starts_with(text_base_name(owner->jitdump), "lisp-perf-"))
        return open_trusted(owner, owner->jitdump, journal_open, source);
    TRY(open_trusted(owner, usual, journal_open, source));
    if (*source || !owner->jitdump)
        return NULL;
    return open_trusted(owner, owner->jitdump, journal_open, source);
}

struct error *code_files_open_map(const struct code_owner *owner, struct code_source **source)
{
    /* Other tools write a map whenever they are asked, also after the recording. */
    struct code_owner any_later = *owner;
    any_later.not_after = 0;
    AUTO_FREE char *path = format_string(MAP_PATH, owner->inner_pid);
    return open_trusted(&any_later, path, perf_map_open, source);
}

struct error *code_files_open_named(const char *path, struct code_source **source)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return error_system(errno, "%s: cannot open", path);
    char magic[4];
    bool is_jitdump = pread(descriptor, magic, sizeof magic, 0) == sizeof magic &&
                      (memcmp(magic, "JiTD", 4) == 0 || memcmp(magic, "DTiJ", 4) == 0);
    source_opener *open_source = is_jitdump ? journal_open : perf_map_open;
    return error_context(open_source(descriptor, source), "%s", path);
}

void code_files_remove(pid_t pid)
{
    /* Without a journal, the map is the program's own. */
    AUTO_FREE char *journal = format_string(JOURNAL_PATH, pid);
    AUTO_FREE char *map = format_string(MAP_PATH, pid);
    if (unlink(journal) == 0)
        unlink(map);
}
