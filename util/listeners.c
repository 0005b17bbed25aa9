#include "util/listeners.h"

#include "util/clock.h"
#include "util/memory.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>

#define SHORTEST_PAUSE (SECOND / 4)
#define LONGEST_PAUSE (8 * SECOND)

void listeners_deinit(struct listeners *listeners)
{
    word_map_deinit(&listeners->inodes);
}

/* A table has a heading, then the sockets that listen, then the connections, which may be many. */
static void read_table(struct listeners *listeners, pid_t pid, const char *protocol)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/net/%s", pid, protocol);
    FILE *table = fopen(text, "re");
    if (!table)
        return;
    while (fgets(text, sizeof text, table)) {
        unsigned state;
        uint64_t inode;
        if (sscanf(text, "%*u: %*s %*s %x %*s %*s %*s %*s %*s %" SCNu64, &state, &inode) != 2)
            continue;
        if (state != TCP_LISTEN)
            break;
        word_map_put(&listeners->inodes, inode)->number = true;
    }
    fclose(table);
}

bool listeners_have(struct listeners *listeners, pid_t pid, uint64_t inode)
{
    if (!word_map_find(&listeners->inodes, inode) && clock_now() >= listeners->next_reading) {
        read_table(listeners, pid, "tcp");
        read_table(listeners, pid, "tcp6");
        listeners->pause = MIN(MAX(2 * listeners->pause, SHORTEST_PAUSE), LONGEST_PAUSE);
        listeners->next_reading = clock_now() + listeners->pause;
    }
    return word_map_find(&listeners->inodes, inode);
}
