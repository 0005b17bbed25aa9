/*
 * The user of a live process is read from /proc, again and again, since a server gives up root
 * after it has loaded its code. Of a process that was never seen alive, as in perf.data, the owner
 * of its journal stands in. Failing that, it may read only what everybody may.
 *
 * A file is judged by walking its real path from the process's own root, with the permission bits
 * of each step. The walk must end at the file that we read, so neither a link nor a container's
 * path that means another file here gets through.
 */
#include "record/source_rights.h"

#include "profile/excerpt.h"
#include "symbols/jit/code_files.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LOOK_INTERVAL (250 * MILLISECOND)
#define NOBODY_KNOWN ((uid_t)-1)

enum { MAX_STATUS_BYTES = 1 << 20, MAX_READERS = 63 };

/* All that decides what a process may read. */
struct reader {
    uid_t uid;
    char *groups; /* their numbers, each between blanks; NULL if they are not known */
    pid_t
        root_pid; /* 0 if its paths are ours; else the process through which its root is reached */
};

struct process_user {
    struct reader reader;
    uint64_t next_look;
    bool has_ended;
};

static void forget(struct process_user *user)
{
    free(user->reader.groups);
    *user = (struct process_user){.reader.uid = NOBODY_KNOWN};
}

static struct process_user *user_of(struct source_rights *rights, pid_t pid)
{
    union word *entry = word_map_put(&rights->users, (uint32_t)pid);
    if (!entry->pointer)
        forget(entry->pointer = allocate(1, sizeof(struct process_user)));
    return entry->pointer;
}

void source_rights_deinit(struct source_rights *rights)
{
    word_map_each (entry, &rights->users) {
        forget(entry->value.pointer);
        free(entry->value.pointer);
    }
    word_map_deinit(&rights->users);
}

/* Returns 1 if PID's link NAME in /proc leads where ours does, 0 if not, and -1 if it cannot tell.
 */
static int compare_link(pid_t pid, const char *name)
{
    AUTO_FREE char *its_path = process_path(pid, name);
    AUTO_FREE char *our_path = format_string("/proc/self/%s", name);
    struct stat its, ours;
    return stat(its_path, &its) || stat(our_path, &ours) ? -1 : file_is_same(&its, &ours);
}

/* The ID that files are opened with is the last on its line. */
static unsigned long last_id(const char *line)
{
    const char *end = strchrnul(line + 1, '\n');
    return strtoul((const char *)memrchr(line, '\t', (size_t)(end - line)) ?: end, NULL, 10);
}

/* A process that has gone stays as it was last seen. */
static void look_at(struct process_user *user, pid_t pid)
{
    AUTO_FREE char *path = process_path(pid, "status");
    AUTO_BUFFER struct buffer status = {0};
    error_destroy(file_read(path, MAX_STATUS_BYTES, &status));
    const char *uids = strstr(buffer_text(&status), "\nUid:\t");
    const char *gids = strstr(buffer_text(&status), "\nGid:\t");
    const char *groups = strstr(buffer_text(&status), "\nGroups:\t");
    int has_our_root = compare_link(pid, "root"), has_our_mounts = compare_link(pid, "ns/mnt");
    if (!uids || !gids || !groups || has_our_root < 0 || has_our_mounts < 0)
        return;
    groups += strlen("\nGroups:\t");
    free(user->reader.groups);
    user->reader = (struct reader){
        (uid_t)last_id(uids),
        format_string(" %lu %.*s ", last_id(gids), (int)strcspn(groups, "\n"), groups),
        has_our_root && has_our_mounts ? 0 : pid,
    };
}

static void note_journal(struct process_user *user, const char *path)
{
    struct stat status;
    if (!user->reader.groups && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        user->reader.uid = status.st_uid;
}

void source_rights_note(struct source_rights *rights, const struct symbolizer_options *options,
                        const struct event *event)
{
    if (event->type == EVENT_SAMPLE && options->is_live) {
        struct process_user *user = user_of(rights, event->pid);
        if (event->time >= user->next_look) {
            user->next_look = event->time + LOOK_INTERVAL;
            look_at(user, event->pid);
        }
    } else if (event->type == EVENT_MAPPING) {
        /* A journal that the user names may be anybody's. */
        if (!options->map && !options->symfs && code_files_is_jitdump(event->mapping.path))
            note_journal(user_of(rights, event->pid), event->mapping.path);
    } else if (word_map_find(&rights->users, (uint32_t)event->pid)) {
        struct process_user *user = user_of(rights, event->pid);
        if (event->type == EVENT_EXIT && event->pid == event->tid)
            user->has_ended = true;
        else if (event->type == EVENT_NAME ? event->name.is_exec
                                           : event->type == EVENT_FORK && user->has_ended)
            forget(user);
    }
}

/* RIGHT is S_IROTH or S_IXOTH, for the file with this STATUS at PATH. */
static bool has_right(const struct reader *reader, const struct stat *status, const char *path,
                      mode_t right)
{
    if (reader->uid == 0)
        return true;
    if (reader->uid == status->st_uid)
        return status->st_mode & right << 6;
    bool as_member = status->st_mode & right << 3, as_other = status->st_mode & right;
    /* An access control list may take rights away, and changes what the group's bits mean. */
    if (lgetxattr(path, "system.posix_acl_access", NULL, 0) > 0)
        return false;
    if (!reader->groups)
        return as_member && as_other;
    AUTO_FREE char *group = format_string(" %u ", status->st_gid);
    return strstr(reader->groups, group) ? as_member : as_other;
}

static bool may_read(const struct reader *reader, const char *path, const struct stat *file)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *root =
        reader->root_pid ? process_path(reader->root_pid, "root/") : copy_string("/");
    AUTO_CLOSE int place = open(root, O_PATH | O_CLOEXEC);
    struct stat status;
    for (char *rest = real ? real + 1 : NULL; real && fstat(place, &status) == 0;) {
        AUTO_FREE char *reached =
            format_string("%s%.*s", root, rest ? (int)(rest - real - 1) : -1, real + 1);
        if (!rest)
            return file_is_same(&status, file) && has_right(reader, &status, reached, S_IROTH);
        if (!S_ISDIR(status.st_mode) || !has_right(reader, &status, reached, S_IXOTH))
            return false;
        AUTO_FREE char *name = copy_bytes(rest, strcspn(rest, "/"));
        rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL;
        AUTO_CLOSE int folder = place;
        place = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return false;
}

/* Sets of readers are words of bits. The last bit stands for all that are too many, and reads
 * nothing. */
struct judge {
    const struct profile *profile;
    VECTOR(struct reader) readers;
    uint64_t *readers_of_function;
    const char *path;        /* of the file at hand */
    uint64_t asked, allowed; /* about that file */
};

static uint64_t bit_of(struct judge *judge, struct reader reader)
{
    vector_each (known, &judge->readers)
        if (known->uid == reader.uid && known->root_pid == reader.root_pid &&
            strcmp(known->groups ?: "", reader.groups ?: "") == 0)
            return UINT64_C(1) << (known - judge->readers.items);
    if (judge->readers.count == MAX_READERS)
        return UINT64_C(1) << MAX_READERS;
    vector_push(&judge->readers, reader);
    return UINT64_C(1) << (judge->readers.count - 1);
}

static void find_readers(struct judge *judge, struct source_rights *rights)
{
    const struct profile *profile = judge->profile;
    AUTO_FREE uint64_t *of_thread = allocate(profile->threads.count, sizeof *of_thread);
    AUTO_FREE uint64_t *of_stack = allocate(profile->stacks.count, sizeof *of_stack);
    profile_each_tally(tally, profile)
    {
        if (!of_thread[tally->thread])
            of_thread[tally->thread] =
                bit_of(judge, user_of(rights, profile->threads.items[tally->thread].pid)->reader);
        of_stack[tally->stack] |= of_thread[tally->thread];
    }
    for (uint32_t stack = profile->stacks.count; stack--;) {
        judge->readers_of_function[profile_stack_function(profile, stack)] |= of_stack[stack];
        if (profile->stacks.items[stack].parent != NO_INDEX)
            of_stack[profile->stacks.items[stack].parent] |= of_stack[stack];
    }
}

static bool allows(void *context, uint32_t function, const struct source_text *text)
{
    struct judge *judge = context;
    const char *path = judge->profile->functions.items[function].file;
    if (path != judge->path)
        judge->asked = judge->allowed = 0;
    judge->path = path;
    uint64_t readers = judge->readers_of_function[function];
    for (size_t i = 0; i < judge->readers.count; i++)
        if ((readers & ~judge->asked) >> i & 1)
            judge->allowed |= (uint64_t)may_read(&judge->readers.items[i], path, &text->status)
                              << i;
    judge->asked |= readers;
    return readers && !(readers & ~judge->allowed);
}

void source_rights_take_excerpts(struct source_rights *rights, struct profile *profile)
{
    AUTO_VECTOR VECTOR(uint64_t) ended = {0};
    word_map_each (entry, &rights->users) {
        struct process_user *user = entry->value.pointer;
        if (user->has_ended)
            vector_push(&ended, entry->key);
        else if (user->next_look)
            look_at(user, (pid_t)entry->key);
    }
    AUTO_FREE uint64_t *readers = allocate(profile->functions.count, sizeof *readers);
    struct judge judge = {profile, .readers_of_function = readers};
    find_readers(&judge, rights);
    excerpts_take(profile, allows, &judge);
    vector_deinit(&judge.readers);
    vector_each (pid, &ended) {
        struct process_user *user = word_map_pointer(&rights->users, *pid);
        forget(user);
        free(user);
        word_map_remove(&rights->users, *pid);
    }
}
