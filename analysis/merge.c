#include "analysis/merge.h"

#include "analysis/measure.h"
#include "profile/copy.h"

/* The shown events are one, and the others go by name. Returns the index in INTO of each. */
static uint32_t *merge_events(struct profile *into, const struct profile *from)
{
    uint32_t *indexes = allocate(from->events.count, sizeof *indexes);
    AUTO_FREE bool *is_taken = allocate(into->events.count + from->events.count, sizeof *is_taken);
    for (uint32_t i = 0; i < from->events.count; i++) {
        const struct profile_event *event = &from->events.items[i];
        const char *name = profile_string(into, event->name);
        uint32_t at = i == from->event ? into->event : 0;
        while (i != from->event && at < into->events.count &&
               (at == into->event || is_taken[at] || into->events.items[at].name != name))
            at++;
        if (at == into->events.count)
            vector_push(&into->events, (struct profile_event){name, event->unit});
        is_taken[indexes[i] = at] = true;
        struct profile_event *sum = &into->events.items[at];
        sum->samples = amount_sum(sum->samples, event->samples);
        sum->lost = amount_sum(sum->lost, event->lost);
        sum->throttled = amount_sum(sum->throttled, event->throttled);
    }
    return indexes;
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
    vector_each (marker, &profile->markers)
        extent = MAX(extent, marker->start + marker->duration);
    if (!profile->duration)
        profile_each_tally(tally, profile) extent =
            MAX(extent, bucket_start(profile, tally->bucket + 1));
    return MIN(extent, INT64_MAX);
}

struct error *profile_merge(struct profile *into, const struct profile *from)
{
    TRY(event_check_alike(into, from));
    if (into->events.count + from->events.count > UINT16_MAX)
        return error_create(ERROR_LIMIT, "the profiles have more than %d events together",
                            UINT16_MAX);
    merge_descriptions(into, from);
    AUTO_FREE uint32_t *events = merge_events(into, from);
    uint64_t delay = extent_of(into);
    if (into->duration || from->duration)
        into->duration = amount_sum(delay, extent_of(from));

    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, into, from);
    profile_each_tally(original, from)
    {
        struct tally tally = *original;
        tally.event = tally.event == from->event ? into->event : events[tally.event];
        if (into->bucket_width || from->bucket_width)
            tally.bucket =
                profile_bucket(into, amount_sum(delay, bucket_start(from, tally.bucket)));
        copy_tally(&copy, tally, copy_stack(&copy, tally.stack));
    }
    copy_intervals(&copy, NULL, NULL, delay);
    return NULL;
}
