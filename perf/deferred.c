#include "perf/deferred.h"

#include "util/vector.h"

struct held_sample {
    struct event event;
    uint64_t addresses[]; /* the kernel's, then the sampled one if it is the user's */
};

/* Those of one thread, which have one cookie. There is at least one. */
typedef VECTOR(struct held_sample *) held_vector;

static size_t size_for(const struct sample *sample)
{
    return sizeof(struct held_sample) + (sample->kernel.count + 1) * sizeof(uint64_t);
}

static void destroy_held(struct deferred *deferred, held_vector *held)
{
    vector_each (sample, held) {
        deferred->size -= size_for(&(*sample)->event.sample);
        free(*sample);
    }
    vector_deinit(held);
    free(held);
}

void deferred_deinit(struct deferred *deferred)
{
    word_map_each (entry, &deferred->threads)
        destroy_held(deferred, entry->value.pointer);
    word_map_deinit(&deferred->threads);
}

/* Without ADDRESSES, the samples lack their callers. */
static struct error *pass_on(const held_vector *held, uint64_t *addresses, size_t count,
                             const struct event_sink *sink)
{
    uint64_t interrupted = count ? addresses[0] : 0;
    vector_each (sample, held) {
        struct event event = (*sample)->event;
        event.sample.callchain_is_full |= !count;
        if (count) {
            /* A precise event's address is a little before the place of the interrupt. */
            addresses[0] = event.sample.user.count ? event.sample.user.addresses[0] : interrupted;
            event.sample.user = (struct callchain){addresses, count};
        }
        TRY(sink->accept(sink->context, &event));
    }
    return NULL;
}

static held_vector *held_for(const struct deferred *deferred, int32_t tid)
{
    return word_map_pointer(&deferred->threads, (uint32_t)tid);
}

static bool awaits(const held_vector *held, uint64_t cookie)
{
    return held && held->items[0]->event.sample.cookie == cookie;
}

static struct error *release(struct deferred *deferred, int32_t tid, uint64_t *addresses,
                             size_t count, const struct event_sink *sink)
{
    held_vector *held = held_for(deferred, tid);
    if (!held)
        return NULL;
    word_map_remove(&deferred->threads, (uint32_t)tid);
    struct error *error = pass_on(held, addresses, count, sink);
    destroy_held(deferred, held);
    return error;
}

static struct held_sample *copy_sample(const struct event *event)
{
    const struct sample *sample = &event->sample;
    struct held_sample *copy = allocate(1, size_for(sample));
    copy->event = *event;
    uint64_t *user =
        mempcpy(copy->addresses, sample->kernel.addresses, sample->kernel.count * sizeof(uint64_t));
    *user = sample->user.count ? sample->user.addresses[0] : 0;
    copy->event.sample.kernel.addresses = copy->addresses;
    copy->event.sample.user = (struct callchain){user, MIN(sample->user.count, 1)};
    copy->event.sample.registers = NULL;
    copy->event.sample.stack = (struct stack_window){0};
    return copy;
}

struct error *deferred_hold(struct deferred *deferred, const struct event *event,
                            const struct event_sink *sink)
{
    if (deferred->size > MAX_DEFERRED_SIZE)
        TRY(deferred_give_up_all(deferred, sink));
    if (!awaits(held_for(deferred, event->tid), event->sample.cookie)) {
        TRY(deferred_give_up(deferred, event->tid, sink));
        word_map_put(&deferred->threads, (uint32_t)event->tid)->pointer =
            allocate(1, sizeof(held_vector));
    }
    held_vector *held = held_for(deferred, event->tid);
    vector_push(held, copy_sample(event));
    deferred->size += size_for(&event->sample);
    return NULL;
}

struct error *deferred_complete(struct deferred *deferred, int32_t tid, uint64_t cookie,
                                uint64_t *addresses, size_t count, const struct event_sink *sink)
{
    return awaits(held_for(deferred, tid), cookie) ? release(deferred, tid, addresses, count, sink)
                                                   : NULL;
}

struct error *deferred_give_up(struct deferred *deferred, int32_t tid,
                               const struct event_sink *sink)
{
    return release(deferred, tid, NULL, 0, sink);
}

struct error *deferred_give_up_all(struct deferred *deferred, const struct event_sink *sink)
{
    word_map_each (entry, &deferred->threads)
        TRY(pass_on(entry->value.pointer, NULL, 0, sink));
    deferred_deinit(deferred);
    return NULL;
}
