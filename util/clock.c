#include "util/clock.h"

#include "util/file.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum { MAX_OFFSETS = 4096 };

static uint64_t offset;

/* The file is about our children's namespace, which before Linux 6.0 an exec did not enter. */
static void read_offset(void)
{
    struct stat ours, theirs;
    if (stat("/proc/self/ns/time", &ours) || stat("/proc/self/ns/time_for_children", &theirs) ||
        !file_is_same(&ours, &theirs))
        return;
    AUTO_BUFFER struct buffer text = {0};
    error_destroy(file_read("/proc/self/timens_offsets", MAX_OFFSETS, &text));
    int64_t seconds, nanoseconds;
    if (sscanf(buffer_text(&text), "%*s %" SCNd64 " %" SCNd64, &seconds, &nanoseconds) == 2)
        offset = (uint64_t)seconds * SECOND + (uint64_t)nanoseconds;
}

uint64_t clock_now(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_offset);
    return clock_read(CLOCK_MONOTONIC) - offset;
}
