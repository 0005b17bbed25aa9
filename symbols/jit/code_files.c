#include "symbols/jit/code_files.h"

#include "symbols/jit/journal.h"
#include "symbols/jit/journal_format.h"
#include "symbols/jit/perf_map.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOURNAL_PREFIX "lisp-perf-"
#define JOURNAL_PATH "/tmp/" JOURNAL_PREFIX "%d.dump"
#define MAP_PATH "/tmp/perf-%d.map"
#define IN_MEMORY "/memfd:"
#define DELETED " (deleted)"

/* File times come from a coarse clock, and a process's start is known only to a tick. */
#define TIME_SLACK (50 * MILLISECOND)

typedef struct error *source_opener(int descriptor, struct code_source **source);

bool code_files_is_jitdump(const char *path)
{
    const char *name = text_base_name(path);
    return (text_starts_with(name, JOURNAL_PREFIX) || text_starts_with(name, "jit-")) &&
           (text_ends_with(name, ".dump") || text_ends_with(name, ".dump" DELETED));
}

bool mapped_journal_parse(const char *path, uint64_t offset, uint64_t inode,
                          struct string_set *paths, struct mapped_journal *journal)
{
    if (!code_files_is_jitdump(path))
        return false;
    /* Where the agent cannot map its journal, it maps a file in memory with that path as a name. */
    bool is_stand_in = text_starts_with(path, IN_MEMORY);
    AUTO_FREE char *plain = copy_string(path + (is_stand_in ? strlen(IN_MEMORY) : 0));
    if (text_ends_with(plain, DELETED))
        plain[strlen(plain) - strlen(DELETED)] = '\0';
    bool is_ours = text_starts_with(text_base_name(plain), JOURNAL_PREFIX);
    *journal = (struct mapped_journal){
        .path = string_set_intern(paths, plain),
        .inode = is_stand_in ? 0 : inode,
        .key = is_ours ? (uint32_t)(offset >> JOURNAL_KEY_SHIFT) : 0,
        .generation = is_ours ? (uint32_t)(offset >> JOURNAL_GENERATION_SHIFT) : 0,
    };
    return true;
}

const struct mapped_journal *mapped_journal_find(const mapped_journal_vector *journals,
                                                 uint32_t key)
{
    vector_each (journal, journals)
        if (journal->key == key && !journal->generation)
            return journal;
    return NULL;
}

uint64_t code_files_time(const struct statx_timestamp *time)
{
    return (uint64_t)time->tv_sec * SECOND + time->tv_nsec;
}

/* A file under a name that the process may have used. */
struct candidate {
    const char *path;
    int descriptor; /* -1 if there is none */
    struct statx status;
};

static void candidate_deinit(struct candidate *candidate)
{
    close_indirect(&candidate->descriptor);
}

static struct error *refusal(const struct candidate *candidate, const char *reason)
{
    return error_create(ERROR_UNSUPPORTED, "%s was not used: it %s", candidate->path, reason);
}

static struct error *candidate_open(struct candidate *candidate, const struct code_owner *owner)
{
    AUTO_FREE char *path = format_string("%s%s", owner->root, candidate->path);
    candidate->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (candidate->descriptor < 0) {
        if (errno == ELOOP)
            return refusal(candidate, "is a symbolic link");
        return errno == ENOENT || errno == ESRCH
                   ? NULL
                   : error_system(errno, "%s was not used", candidate->path);
    }
    bool is_regular = statx(candidate->descriptor, "", AT_EMPTY_PATH,
                            STATX_BASIC_STATS | STATX_BTIME, &candidate->status) == 0 &&
                      S_ISREG(candidate->status.stx_mode);
    return is_regular ? NULL : refusal(candidate, "is not a regular file");
}

static struct error *check_user(const struct candidate *candidate, const struct code_owner *owner)
{
    uid_t user = candidate->status.stx_uid;
    if (user == owner->user || user == geteuid() || user == 0)
        return NULL;
    return refusal(candidate, "belongs to another user");
}

static struct error *check_times(const struct candidate *candidate, const struct code_owner *owner)
{
    uint64_t written = code_files_time(&candidate->status.stx_mtime);
    if (written + TIME_SLACK < owner->not_before)
        return refusal(candidate, "is older than the process");
    if (owner->not_after && written > owner->not_after)
        return refusal(candidate, "may be from a later program with the same process ID");
    return NULL;
}

static struct error *of_another_process(const struct candidate *candidate)
{
    return refusal(candidate, "is from another program with the same process ID");
}

static struct error *read_candidate(struct candidate *candidate, source_opener *open_source,
                                    struct code_source **source)
{
    int descriptor = candidate->descriptor;
    candidate->descriptor = -1;
    return error_context(open_source(descriptor, source), "%s", candidate->path);
}

static struct error *check_keyless_journal(const struct candidate *candidate,
                                           const struct code_owner *owner, bool is_other_inode)
{
    if (owner->are_copies)
        return NULL;
    if (is_other_inode)
        return of_another_process(candidate);
    if (owner->recorded_at && candidate->status.stx_mask & STATX_BTIME &&
        code_files_time(&candidate->status.stx_btime) > owner->recorded_at + SECOND)
        return refusal(candidate, "is newer than the recording");
    return check_times(candidate, owner);
}

struct error *code_files_open_journal(const struct code_owner *owner,
                                      const struct mapped_journal *journal,
                                      struct code_source **source)
{
    CLEANUP(candidate_deinit) struct candidate candidate = {journal->path};
    *source = NULL;
    TRY(candidate_open(&candidate, owner));
    if (candidate.descriptor < 0)
        return NULL;
    bool is_same_inode = journal->inode == candidate.status.stx_ino;
    if (journal_key(candidate.descriptor) != journal->key)
        return of_another_process(&candidate);
    if (!journal->key)
        TRY(check_keyless_journal(&candidate, owner, journal->inode && !is_same_inode));
    if (!is_same_inode || owner->are_copies)
        TRY(check_user(&candidate, owner));
    return read_candidate(&candidate, journal_open, source);
}

struct error *code_files_open_map(const struct code_owner *owner,
                                  const mapped_journal_vector *journals,
                                  struct code_source **source)
{
    AUTO_FREE char *path = format_string(MAP_PATH, owner->inner_pid);
    CLEANUP(candidate_deinit) struct candidate candidate = {path};
    *source = NULL;
    TRY(candidate_open(&candidate, owner));
    if (candidate.descriptor < 0)
        return NULL;
    TRY(check_user(&candidate, owner));
    uint32_t key = perf_map_key(candidate.descriptor);
    if (key && !mapped_journal_find(journals, key))
        return of_another_process(&candidate);
    if (!key)
        TRY(check_times(&candidate, owner));
    return read_candidate(&candidate, perf_map_open, source);
}

struct error *code_files_open_named(const char *path, struct code_source **source, uint32_t *key)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return error_system(errno, "%s: cannot open", path);
    char magic[4];
    bool is_jitdump = pread(descriptor, magic, sizeof magic, 0) == sizeof magic &&
                      (memcmp(magic, "JiTD", 4) == 0 || memcmp(magic, "DTiJ", 4) == 0);
    *key = is_jitdump ? journal_key(descriptor) : perf_map_key(descriptor);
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
