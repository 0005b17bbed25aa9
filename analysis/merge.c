#include "analysis/merge.h"

#include "analysis/event_kind.h"
#include "profile/amount.h"
#include "profile/copy.h"

static struct profile_event *event_named(struct profile *profile, const struct profile_event *like)
{
    const char *name = profile_string(profile, like->name);
    vector_each (event, &profile->events)
        if (event->name == name)
            return event;
    vector_push(&profile->events, (struct profile_event){name, like->unit});
    return vector_last(&profile->events);
}

static void merge_events(struct profile *into, const struct profile *from)
{
    vector_each (event, &from->events) {
        bool is_tallied = event == measure_event(from) && into->event < into->events.count;
        struct profile_event *sum =
            is_tallied ? &into->events.items[into->event] : event_named(into, event);
        sum->samples = amount_sum(sum->samples, event->samples);
        sum->lost = amount_sum(sum->lost, event->lost);
        sum->throttled = amount_sum(sum->throttled, event->throttled);
    }
}

static void merge_descriptions(struct profile *into, const struct profile *from)
{
    if (!*into->command)
        into->command = profile_string(into, from->command);
    if (!*into->implementation)
        into->implementation = profile_string(into, from->implementation);
    if (into->machine != from->machine)
        into->machine = MACHINE_OTHER;
    if (into->frequency != from->frequency)
        into->frequency = 0;
    if (!into->started || (from->started && from->started < into->started))
        into->started = from->started;
    into->system_time = amount_sum(into->system_time, from->system_time);
    vector_each (note, &from->notes)
        profile_note(into, "%s", *note);
    merge_events(into, from);
}

static uint64_t bucket_start(const struct profile *profile, uint32_t bucket)
{
    uint64_t start;
    return __builtin_mul_overflow(profile->bucket_width, bucket, &start) ? INT64_MAX : start;
}

/* How long the profile lasts, also where its duration is unknown. */
static uint64_t extent_of(const struct profile *profile)
{
    uint64_t extent = profile->duration;
    vector_each (span, &profile->spans)
        extent = MAX(extent, span->end);
    if (!profile->duration)
        vector_each (tally, &profile->tallies)
            extent = MAX(extent, bucket_start(profile, tally->bucket + 1));
    return MIN(extent, INT64_MAX);
}

struct error *profile_merge(struct profile *into, const struct profile *from)
{
    TRY(event_check_alike(into, from));
    merge_descriptions(into, from);
    uint64_t delay = extent_of(into);
    if (into->duration || from->duration)
        into->duration = amount_sum(delay, extent_of(from));

    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, into, from);
    vector_each (original, &from->tallies) {
        struct tally tally = *original;
        if (into->bucket_width || from->bucket_width)
            tally.bucket =
                profile_bucket(into, amount_sum(delay, bucket_start(from, tally.bucket)));
        copy_tally(&copy, tally, copy_stack(&copy, tally.stack));
    }
    copy_spans(&copy, NULL, delay);
    return NULL;
}
