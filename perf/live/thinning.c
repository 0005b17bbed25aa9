#include "perf/live/thinning.h"

#include "util/clock.h"
#include "util/hash.h"

#include <string.h>

#define WINDOW (100 * MILLISECOND)
#define MEMORY (60 * SECOND) /* no sample waits this long */

/* The parts of our time that the samples may need. */
#define TOO_MUCH 0.8
#define LITTLE 0.3

/* With fewer, what keeps us busy is not the samples, but reading a heap or a library. */
enum { FEWEST_A_SECOND = 4000, FEWEST_NAMED = 200, LARGEST_STRIDE = 1024 };

void thinning_deinit(struct thinning *thinning)
{
    vector_deinit(&thinning->strides);
}

static uint32_t stride_at(const struct thinning *thinning, uint64_t time)
{
    for (size_t i = thinning->strides.count; i-- > 0;)
        if (thinning->strides.items[i].since < time)
            return thinning->strides.items[i].size;
    return 1;
}

bool thinning_takes(struct thinning *thinning, uint64_t time)
{
    bool takes = hash_word(time) % stride_at(thinning, time) == 0;
    thinning->taken += takes;
    return takes;
}

uint32_t thinning_count(struct thinning *thinning, uint64_t time)
{
    uint32_t stride = stride_at(thinning, time);
    thinning->named++;
    thinning->largest = MAX(thinning->largest, stride);
    return stride;
}

static uint32_t choose_stride(const struct thinning *thinning, uint64_t length, uint32_t stride)
{
    double busy = 1 - (double)MIN(thinning->rest + thinning->longest, length) / (double)length;
    double need = busy * (double)thinning->taken / (double)MAX(thinning->named, 1);
    if (busy < LITTLE && need < LITTLE)
        return MAX(stride / 2, 1);
    if (busy < TOO_MUCH || thinning->named < FEWEST_NAMED ||
        thinning->taken * stride * SECOND < FEWEST_A_SECOND * length)
        return stride;
    for (; need > TOO_MUCH && stride < LARGEST_STRIDE; stride *= 2)
        need /= 2;
    return stride;
}

void thinning_adjust(struct thinning *thinning, uint64_t now)
{
    if (now - thinning->began < WINDOW)
        return;
    uint32_t current = stride_at(thinning, now);
    uint32_t stride = thinning->began ? choose_stride(thinning, now - thinning->began, current) : 1;
    if (stride != current)
        vector_push(&thinning->strides, (struct stride){now, stride});
    struct stride *strides = thinning->strides.items;
    if (thinning->strides.count > 1 && strides[1].since + MEMORY < now)
        memmove(strides, strides + 1, --thinning->strides.count * sizeof *strides);
    thinning->began = now;
    thinning->rest = thinning->longest = thinning->taken = thinning->named = 0;
}
