/* Reading and writing whole files and descriptors. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/types.h>

/* For a descriptor, which is -1 when there is none, and afterwards. */
#define AUTO_CLOSE CLEANUP(close_indirect)
void close_indirect(int *descriptor);

/*
 * For a path that came from a recording or a profile, and so may name anything. Returns a
 * descriptor for reading and fills STATUS; or -1 with errno set, to ENODEV if PATH is not a regular
 * file. A device or a FIFO is not opened: that alone can block, or disturb its user.
 */
int file_open_regular(const char *path, struct stat *status);

/* Appends to OUT what one read of DESCRIPTOR gives, and returns as read does. */
ssize_t file_read_some(int descriptor, struct buffer *out);
/* Appends what is left of DESCRIPTOR to OUT. More than LIMIT bytes is an ERROR_LIMIT. */
MUST_CHECK struct error *file_read_rest(int descriptor, size_t limit, struct buffer *out);
/* The same for a whole file. Errors name PATH. */
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct buffer *out);
/* Reads the number that a file of /proc or /sys starts with. */
bool file_read_number(const char *path, long *number);
static inline bool file_is_same(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

/* Writes all SIZE bytes, or returns false with errno set. */
bool file_write_all(int descriptor, const void *bytes, size_t size);

/*
 * Whether we may write SIZE more bytes to DISK. The profiled program may need the last 5% of it, or
 * the last 64 MiB if that is less.
 */
bool file_system_has_room(const struct statvfs *disk, size_t size);
