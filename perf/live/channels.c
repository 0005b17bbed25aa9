#include "perf/live/channels.h"

#include "perf/live/counter.h"

#include <errno.h>
#include <unistd.h>

enum {
    LARGEST_RING = 4 << 20,
    SMALLEST_RING = 256 << 10, /* with the other ring, within the default perf_event_mlock_kb */
    ALL_RINGS = 128 << 20,
    BOOKKEEPING_RING = 256 << 10,
};

static void close_from(channel_vector *channels, size_t first)
{
    for (; channels->count > first; channels->count--) {
        ring_unmap(&vector_last(channels)->ring);
        close(vector_last(channels)->descriptor);
    }
}

/* Returns false with errno set. */
static bool open_channel(channel_vector *channels, struct perf_event_attr attr, int cpu,
                         bool is_for_samples, size_t size)
{
    attr.disabled = attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(size / 4);
    int descriptor = counter_open(&attr, 0, cpu);
    if (descriptor < 0)
        return false;
    vector_push(channels, (struct channel){cpu, is_for_samples, descriptor});
    return ring_map(&vector_last(channels)->ring, descriptor, size);
}

static bool has_channel(const channel_vector *channels, int cpu)
{
    vector_each (channel, channels)
        if (channel->cpu == cpu)
            return true;
    return false;
}

static bool open_all(channel_vector *channels, const struct perf_event_attr *idle,
                     const struct cpus *cpus, size_t size)
{
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        size_t first = channels->count;
        if (!cpus_have(cpus, cpu) || has_channel(channels, cpu) ||
            (open_channel(channels, *idle, cpu, true, size) &&
             open_channel(channels, *idle, cpu, false, MIN(size / 2, BOOKKEEPING_RING))))
            continue;
        if (errno != ENODEV) /* else it is offline */
            return false;
        close_from(channels, first);
    }
    return true;
}

bool channels_open(channel_vector *channels, const struct perf_event_attr *idle,
                   const struct cpus *cpus)
{
    size_t size = LARGEST_RING, first = channels->count;
    while (size > 2 * SMALLEST_RING && size * (size_t)cpus_count(cpus) > ALL_RINGS)
        size /= 2;
    for (; !open_all(channels, idle, cpus, size); size /= 2) {
        int number = errno;
        close_from(channels, first);
        errno = number;
        if (size == SMALLEST_RING || (errno != EPERM && errno != ENOMEM))
            return false;
    }
    return true;
}

void channels_deinit(channel_vector *channels)
{
    close_from(channels, 0);
    vector_deinit(channels);
}
