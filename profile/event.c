#include "profile/event.h"

#include "util/text.h"

enum { MAX_LISTED_EVENTS = 12 };

#define SEVERAL_EVENTS ": has samples of several events"

/* "cycles" also stands for "cycles:ppp", "cycles/period=1000/" and "cpu_core/cycles/". */
static bool is_short_for(const char *wanted, const char *name)
{
    const char *unit_end = strchr(name, '/');
    size_t length = strlen(wanted);
    for (; name; name = unit_end && name <= unit_end ? unit_end + 1 : NULL)
        if (length && !strncmp(name, wanted, length) && strchr(":/,", name[length]))
            return true;
    return false;
}

static uint32_t find_named(const event_vector *events, const char *wanted, bool is_exact)
{
    uint32_t found = NO_INDEX;
    for (uint32_t i = 0; i < events->count; i++) {
        const char *name = events->items[i].name;
        if (wanted && !(is_exact ? !strcmp(wanted, name) : is_short_for(wanted, name)))
            continue;
        if (events->items[i].samples)
            return i;
        found = MIN(found, i);
    }
    return found;
}

static char *list_of(const event_vector *events)
{
    struct buffer list = {0};
    for (size_t i = 0; i < MIN(events->count, MAX_LISTED_EVENTS); i++)
        buffer_printf(&list, "%s%zu %s (%s)", i ? ", " : "", i, events->items[i].name,
                      text_grouped(events->items[i].samples).text);
    if (events->count > MAX_LISTED_EVENTS)
        buffer_printf(&list, " and %zu more", events->count - MAX_LISTED_EVENTS);
    return buffer_take(&list);
}

struct error *event_find(const event_vector *events, const char *typed, uint32_t *index)
{
    if (typed && *typed && !typed[strspn(typed, "0123456789")])
        *index = MIN(strtoull(typed, NULL, 10), NO_INDEX);
    else if ((*index = find_named(events, typed, true)) == NO_INDEX)
        *index = find_named(events, typed, false);
    if (*index < events->count)
        return NULL;
    AUTO_FREE char *list = list_of(events);
    return error_create(ERROR_USAGE, "has no event \"%s\"; its events, with their samples, are %s",
                        typed, list);
}

void event_note_others(struct profile *profile, const char *name)
{
    event_note_choices(profile, name, &profile->events);
}

void event_note_choices(struct profile *profile, const char *name, const event_vector *choices)
{
    size_t sampled = 0;
    vector_each (event, &profile->events)
        sampled += event->samples > 0;
    AUTO_FREE char *list = list_of(choices);
    if (sampled > 1)
        profile_note(profile, "%s" SEVERAL_EVENTS ", and this is %s; --event chooses from %s", name,
                     profile->events.items[profile->event].name, list);
}

struct error *event_choose(struct profile *profile, const char *typed)
{
    uint32_t index;
    TRY(event_find(&profile->events, typed, &index));
    if (index == profile->event)
        return NULL;
    profile_show_event(profile, index);
    if (profile->events.items[index].samples && !profile->tallies.count)
        return error_create(ERROR_USAGE,
                            "was saved without the samples of %s; read its perf.data again",
                            profile->events.items[index].name);
    /* The rate and this note were of the event that was shown before. */
    profile->frequency = 0;
    size_t kept = 0;
    vector_each (note, &profile->notes)
        if (!strstr(*note, SEVERAL_EVENTS))
            profile->notes.items[kept++] = *note;
    profile->notes.count = kept;
    return NULL;
}
