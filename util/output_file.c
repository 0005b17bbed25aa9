#include "util/output_file.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *cannot_write(const char *path, int number)
{
    const char *remedy = number == ENOENT                       ? "create its folder first"
                         : number == ENOSPC || number == EDQUOT ? "free some space"
                                                                : "choose another place with -o";
    return error_remedy(error_system(number, "cannot write %s", path), "%s", remedy);
}

bool output_file_is_appended(const char *path)
{
    struct stat status;
    return text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static char *folder_of(const char *path)
{
    AUTO_FREE char *copy = copy_string(path);
    return copy_string(dirname(copy));
}

bool output_file_is_in_shared_folder(const char *path)
{
    AUTO_FREE char *folder = folder_of(path);
    struct stat status;
    return stat(folder, &status) == 0 && status.st_mode & S_ISVTX;
}

static char *temporary_name(const char *target)
{
    AUTO_FREE char *folder = folder_of(target);
    return format_string("%s/.lisp-perf-%d-%" PRIx64, folder, getpid(), clock_now());
}

/* These two return a descriptor, or -1 with errno set. */
static int create_beside_target(struct output_file *file, mode_t mode)
{
    /* A file without a name can be linked only through /proc. */
    AUTO_FREE char *folder = folder_of(file->target);
    int descriptor = access("/proc/self/fd", F_OK) == 0
                         ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode)
                         : -1;
    if (descriptor < 0) {
        AUTO_FREE char *name = temporary_name(file->target);
        descriptor = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
        if (descriptor >= 0)
            file->temporary = TAKE(name);
    }
    return descriptor;
}

/*
 * Another user may have put a file in a shared folder to catch what we write. With O_CREAT, the
 * kernel refuses that even to root, as far as fs.protected_regular says.
 */
static bool may_write(const char *path, const struct stat *status)
{
    if (status->st_uid == geteuid())
        return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
    return descriptor >= 0;
}

static int create_like_target(struct output_file *file)
{
    struct stat earlier;
    bool exists = stat(file->target, &earlier) == 0;
    if (!exists && (errno != ENOENT || !*file->target))
        return -1;
    if (exists ? S_ISDIR(earlier.st_mode) : text_ends_with(file->target, "/")) {
        errno = EISDIR;
        return -1;
    }
    bool is_shared = output_file_is_in_shared_folder(file->target);
    if (!exists)
        return create_beside_target(file, is_shared ? 0600 : 0666);
    if (!may_write(file->target, &earlier))
        return -1;
    AUTO_CLOSE int descriptor = create_beside_target(file, 0600);
    if (descriptor < 0)
        return -1;
    file->is_copied = fchown(descriptor, earlier.st_uid, earlier.st_gid) != 0;
    if (file->is_copied && is_shared)
        return -1;
    if (!file->is_copied)
        fchmod(descriptor, earlier.st_mode & (is_shared ? 0700 : 0777));
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}

static struct error *adopt(struct output_file *file, int descriptor)
{
    if (descriptor < 0) {
        struct error *error = cannot_write(file->path, errno);
        output_file_discard(file);
        return error;
    }
    file->stream = fdopen(descriptor, "w");
    if (!file->stream)
        memory_exhausted();
    return NULL;
}

struct error *output_file_open(struct output_file *file, const char *path)
{
    *file = (struct output_file){.path = copy_string(path)};
    int descriptor;
    if (strcmp(path, "-") == 0) {
        fflush(stdout);
        descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (output_file_is_appended(path)) {
        descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    } else {
        /* Through a symbolic link, replace the file and keep the link. */
        struct stat status;
        file->target = stat(path, &status) == 0 ? realpath(path, NULL) : NULL;
        if (!file->target)
            file->target = copy_string(path);
        descriptor = create_like_target(file);
    }
    return adopt(file, descriptor);
}

struct error *output_file_open_private(struct output_file *file, const char *shown,
                                       const char *path)
{
    *file = (struct output_file){.path = copy_string(shown), .target = copy_string(path)};
    return adopt(file, create_beside_target(file, 0600));
}

struct error *output_file_check(const char *path)
{
    if (strcmp(path, "-") == 0)
        return NULL;
    if (output_file_is_appended(path))
        return access(path, W_OK) == 0 ? NULL : cannot_write(path, errno);
    CLEANUP(output_file_discard) struct output_file file;
    return output_file_open(&file, path);
}

/* These two return false with errno set. The room is taken first, so a full disk loses nothing. */
static bool copy_to_target(struct output_file *file)
{
    AUTO_CLOSE int target = open(file->target, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    off_t size = ftello(file->stream), done = 0;
    if (target < 0 ||
        (size && fallocate(target, FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP))
        return false;
    while (done < size)
        if (sendfile(target, fileno(file->stream), &done, (size_t)(size - done)) <= 0)
            return false;
    return ftruncate(target, size) == 0;
}

static bool replace_target(struct output_file *file)
{
    if (file->is_copied)
        return copy_to_target(file);
    if (fsync(fileno(file->stream)) != 0 && errno != EINVAL)
        return false;
    if (!file->temporary) {
        AUTO_FREE char *nameless = format_string("/proc/self/fd/%d", fileno(file->stream));
        AUTO_FREE char *name = temporary_name(file->target);
        if (linkat(AT_FDCWD, nameless, AT_FDCWD, name, AT_SYMLINK_FOLLOW) != 0)
            return false;
        file->temporary = TAKE(name);
    }
    if (rename(file->temporary, file->target) != 0)
        return false;
    free(TAKE(file->temporary));
    return true;
}

struct error *output_file_commit(struct output_file *file)
{
    struct error *error = NULL;
    if (fflush(file->stream) != 0 || ferror(file->stream)) {
        if (file->target || errno != EPIPE)
            error = cannot_write(file->path, errno ? errno : EIO);
    } else if (file->target && !replace_target(file)) {
        error = cannot_write(file->path, errno);
    }
    output_file_discard(file);
    return error;
}

void output_file_discard(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->target);
    free(file->path);
    *file = (struct output_file){0};
}
