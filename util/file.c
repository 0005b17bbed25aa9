#include "util/file.h"

#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { CHUNK = 64 * 1024 };

void close_indirect(int *descriptor)
{
    int saved = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = saved;
}

int file_open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) != 0)
        return -1;
    if (S_ISREG(status->st_mode)) {
        int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (descriptor < 0 || (fstat(descriptor, status) == 0 && S_ISREG(status->st_mode)))
            return descriptor;
        close(descriptor);
    }
    errno = ENODEV;
    return -1;
}

ssize_t file_read_some(int descriptor, struct buffer *out)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, buffer_reserve(out, CHUNK), CHUNK));
    buffer_resize(out, out->size + (size_t)MAX(got, 0));
    return got;
}

struct error *file_read_rest(int descriptor, size_t limit, struct buffer *out)
{
    for (size_t start = out->size; out->size - start <= limit;) {
        ssize_t got = file_read_some(descriptor, out);
        if (got <= 0)
            return got ? error_system(errno, "cannot read") : NULL;
    }
    return error_create(ERROR_LIMIT, "is larger than the limit of %s bytes",
                        text_grouped(limit).text);
}

struct error *file_read(const char *path, size_t limit, struct buffer *out)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_system(errno, "%s: cannot open", path);
    return error_context(file_read_rest(descriptor, limit, out), "%s", path);
}

bool file_read_number(const char *path, long *number)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_ERROR struct error *error = file_read(path, CHUNK, &text);
    char *end;
    long value = strtol(buffer_text(&text), &end, 10);
    if (error || end == buffer_text(&text))
        return false;
    *number = value;
    return true;
}

bool file_write_all(int descriptor, const void *bytes, size_t size)
{
    for (const char *at = bytes; size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, at, size));
        if (written < 0)
            return false;
        at += written;
        size -= (size_t)written;
    }
    return true;
}

bool file_system_has_room(const struct statvfs *disk, size_t size)
{
    enum { SPARED_SHARE = 20, MOST_SPARED_BYTES = 64 << 20 };
    uint64_t block = disk->f_frsize;
    uint64_t spared = MIN(disk->f_blocks * block / SPARED_SHARE, (uint64_t)MOST_SPARED_BYTES);
    return !disk->f_blocks || disk->f_bavail * block >= size + spared;
}
