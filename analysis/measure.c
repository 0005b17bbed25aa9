#include "analysis/measure.h"

#include "util/text.h"

const struct profile_event *measure_event(const struct profile *profile)
{
    static const struct profile_event unknown = {.name = "events", .unit = UNIT_EVENTS};
    return profile->event < profile->events.count ? &profile->events.items[profile->event]
                                                  : &unknown;
}

const char *measure_count_name(const struct profile *profile)
{
    return profile->counts_calls ? "calls" : "samples";
}

const char *measure_weight_name(const struct profile *profile)
{
    static const char *const names[] = {
        [UNIT_EVENTS] = "events", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"};
    return names[measure_event(profile)->unit];
}

void measure_append(struct buffer *out, const struct profile *profile,
                    const struct format_options *options, struct amount part, struct amount whole)
{
    buffer_printf(out, "%s %s, %.2f%%", text_grouped(amount_shown(part, options)).text,
                  options->weights ? measure_weight_name(profile) : measure_count_name(profile),
                  amount_percent(part, whole));
}

const char *measure_title(const struct profile *profile)
{
    return *profile->command ? profile->command : "Profile";
}

const struct thread *measure_thread(const struct profile *profile, uint32_t index)
{
    static const struct thread unknown = {.name = ""};
    return index < profile->threads.count ? &profile->threads.items[index] : &unknown;
}
