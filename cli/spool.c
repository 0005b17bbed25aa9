#include "cli/spool.h"

#include "cli/message.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 64 * 1024 };

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static struct error *cannot_keep(int number)
{
    return error_remedy(
        error_system(number, "cannot keep a copy in %s", temporary_folder()),
        "set TMPDIR to a folder with room, or give a file that is not piped or packed");
}

static struct error *keep(int file, const void *bytes, size_t size)
{
    struct statvfs disk;
    if (fstatvfs(file, &disk) == 0 && !file_system_has_room(&disk, size))
        return cannot_keep(ENOSPC);
    return file_write_all(file, bytes, size) ? NULL : cannot_keep(errno);
}

static struct error *copy_stream(int from, const void *start, size_t size, int to)
{
    TRY(keep(to, start, size));
    char bytes[CHUNK];
    for (uint64_t total = size;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(from, bytes, sizeof bytes));
        if (got <= 0)
            return got ? error_system(errno, "cannot read") : NULL;
        TRY(keep(to, bytes, (size_t)got));
        total += (uint64_t)got;
        status_show("received %s kB", text_grouped(total / 1000).text);
    }
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* Ctrl-C is how a piped perf record is stopped. We outlive the first, to read what it has left. */
static struct error *copy_despite_interrupt(int from, const void *start, size_t size, int to)
{
    struct sigaction once = {.sa_handler = do_nothing, .sa_flags = SA_RESETHAND}, before;
    sigaction(SIGINT, NULL, &before);
    if (before.sa_handler == SIG_DFL)
        sigaction(SIGINT, &once, NULL);
    struct error *error = copy_stream(from, start, size, to);
    sigaction(SIGINT, &before, NULL);
    return error;
}

static struct error *open_nameless(int *file)
{
    AUTO_FREE char *path = format_string("%s/lisp-perf-XXXXXX", temporary_folder());
    *file = mkostemp(path, O_CLOEXEC);
    if (*file < 0)
        return cannot_keep(errno);
    unlink(path);
    return NULL;
}

struct error *spool(int descriptor, const void *start, size_t size, int *file)
{
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        lseek(descriptor, 0, SEEK_CUR) == (off_t)size) {
        *file = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
        return *file < 0 ? error_system(errno, "cannot read") : NULL;
    }
    TRY(open_nameless(file));
    return copy_despite_interrupt(descriptor, start, size, *file);
}

struct error *spool_stream(struct stream *stream, int *file)
{
    TRY(open_nameless(file));
    while (stream_size(stream)) {
        TRY(keep(*file, stream_bytes(stream), stream_size(stream)));
        stream_skip(stream, stream_size(stream));
        TRY(stream_fill(stream, CHUNK));
    }
    return lseek(*file, 0, SEEK_SET) == 0 ? NULL : cannot_keep(errno);
}
