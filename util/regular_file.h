/* Opening a path that came from a recording or a profile, and so may name anything. */
#pragma once

#include <sys/stat.h>

/*
 * Returns a descriptor for reading and fills STATUS; or -1 with errno set, to ENODEV if PATH is not
 * a regular file. A device or a FIFO is not opened: that alone can block, or disturb its user.
 */
int regular_file_open(const char *path, struct stat *status);
