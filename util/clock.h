/* Times are nanoseconds on the host's CLOCK_MONOTONIC, the clock of the sampler and the journal. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define FOREVER UINT64_MAX

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* A signal may end it early. */
static inline void clock_sleep(uint64_t duration)
{
    nanosleep(&(struct timespec){(time_t)(duration / SECOND), (long)(duration % SECOND)}, NULL);
}

/* A time namespace shifts a process's clock but not the events', so this takes the shift off. */
uint64_t clock_now(void);
