/* Which TCP sockets listen for connections, as /proc tells it. The sockets are not touched. */
#pragma once

#include "util/hash.h"

#include <sys/types.h>

/* Starts as zeroes. */
struct listeners {
    struct word_map inodes;
    uint64_t next_reading, pause;
};

void listeners_deinit(struct listeners *listeners);

/*
 * Whether the socket with INODE, of process PID, is known to listen. The kernel takes milliseconds
 * to list them, so it is asked ever less often, and a new one may stay unknown for some seconds.
 */
bool listeners_have(struct listeners *listeners, pid_t pid, uint64_t inode);
