#include "analysis/measure.h"

#include "profile/census_words.h"
#include "profile/saved_words.h"
#include "util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* In points. No report shows less. */
#define MAX_SHARE_ERROR 0.05
#define EVENT_SCALED EVENT_UNNAMED " x "

const struct profile_event *measure_event(const struct profile *profile)
{
    static const struct profile_event unknown = {.name = "events", .unit = UNIT_EVENTS};
    return profile->event < profile->events.count ? &profile->events.items[profile->event]
                                                  : &unknown;
}

bool measure_is_census(const struct profile *profile)
{
    const struct profile_event *event = measure_event(profile);
    return event->unit == UNIT_BYTES && strcmp(event->name, EVENT_HEAP) == 0;
}

const char *measure_count_name(const struct profile *profile)
{
    return profile->counts_calls ? "calls" : measure_is_census(profile) ? "objects" : "samples";
}

const char *measure_weight_name(const struct profile *profile)
{
    return saved_units[measure_event(profile)->unit];
}

struct format_options measure_true_to_shares(const struct profile *profile,
                                             const struct format_options *options)
{
    struct amount total = profile_total(profile);
    double excess = 0; /* the most by which counts can overstate the share of any set of samples */
    vector_each (tally, &profile->tallies)
        excess += fmax(0, amount_percent(amount_of(tally), total) -
                              amount_percent(amount_of(tally), (struct amount){total.count}));
    struct format_options result = *options;
    /* Samples of allocation are equal only by chance, and two runs must get the same unit. */
    bool is_uneven = excess > MAX_SHARE_ERROR || measure_event(profile)->unit == UNIT_BYTES;
    result.weights |= is_uneven && !profile->counts_calls;
    return result;
}

void measure_append(struct buffer *out, const struct profile *profile,
                    const struct format_options *options, struct amount part, struct amount whole)
{
    buffer_printf(out, "%s %s, %.2f%%", text_grouped(amount_shown(part, options)).text,
                  options->weights ? measure_weight_name(profile) : measure_count_name(profile),
                  amount_percent(part, whole));
}

bool measure_is_cpu_time(const struct profile *profile)
{
    const char *event = measure_event(profile)->name;
    return text_starts_with(event, "cpu-clock") || text_starts_with(event, "task-clock");
}

double measure_busy_cores(const struct profile *profile)
{
    if (!profile->duration || !measure_is_cpu_time(profile) ||
        measure_event(profile)->unit != UNIT_NANOSECONDS)
        return 0;
    return ((double)profile_total(profile).weight + (double)profile->system_time) /
           (double)profile->duration;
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

uint64_t event_scale(const struct profile *profile)
{
    const char *name = measure_event(profile)->name;
    return text_starts_with(name, EVENT_SCALED)
               ? strtoull(name + strlen(EVENT_SCALED), NULL, 10) ?: 1
               : 1;
}

void event_raise_scale(struct profile *profile, uint64_t scale)
{
    uint64_t old = event_scale(profile), factor = scale / old;
    struct amount total = profile_total(profile);
    if (factor < 2 || (old == 1 && strcmp(measure_event(profile)->name, EVENT_UNNAMED) != 0) ||
        MAX(total.count, total.weight) > INT64_MAX / factor)
        return;
    vector_each (tally, &profile->tallies) {
        tally->count *= factor;
        tally->weight *= factor;
    }
    struct profile_event *event = &profile->events.items[profile->event];
    AUTO_FREE char *name = format_string(EVENT_SCALED "%" PRIu64, old * factor);
    event->name = profile_string(profile, name);
    event->samples = MIN(event->samples, total.count) * factor;
    event->lost = MIN(event->lost, total.count) * factor;
}

void event_match_scales(struct profile *a, struct profile *b)
{
    event_raise_scale(a, event_scale(b));
    event_raise_scale(b, event_scale(a));
}

const char *event_noun(const struct profile *profile)
{
    const struct profile_event *event = measure_event(profile);
    if (event->unit == UNIT_BYTES)
        return measure_is_census(profile) ? "heap" : "allocation";
    bool counts_cycles = strstr(event->name, "cycles") && !strstr(event->name, "stall");
    if (event->unit == UNIT_NANOSECONDS || counts_cycles || !*event->name ||
        text_starts_with(event->name, EVENT_UNNAMED))
        return "time";
    return event->name;
}

struct quantity event_quantity(enum weight_unit unit, uint64_t weight)
{
    static const char *const units[][5] = {
        [UNIT_NANOSECONDS] = {"ns", "us", "ms", "s"},
        [UNIT_BYTES] = {"bytes", "kB", "MB", "GB"},
    };
    struct quantity quantity;
    if (unit == UNIT_EVENTS) {
        snprintf(quantity.text, sizeof quantity.text, "%s", text_grouped(weight).text);
        return quantity;
    }
    double value = (double)weight;
    size_t scale = 0;
    for (; value >= 999.5 && units[unit][scale + 1]; scale++)
        value /= 1000;
    int decimals = !scale || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(quantity.text, sizeof quantity.text, "%.*f %s", decimals, value, units[unit][scale]);
    return quantity;
}

/* Modifiers such as ":u" depend on the privilege of whoever sampled, and both clocks give CPU time.
 * "cpu" and "alloc_space" are pprof's names.
 */
static char *essence_of(const char *name)
{
    if (text_starts_with(name, "task-clock") || strcmp(name, "cpu") == 0)
        return copy_string("cpu-clock");
    if (strcmp(name, "alloc_space") == 0)
        return copy_string("alloc");
    const char *colon = strrchr(name, ':');
    bool has_modifiers = colon && !colon[1 + strspn(colon + 1, "ukhHGpP")];
    return copy_bytes(name, has_modifiers ? (size_t)(colon - name) : strlen(name));
}

struct error *event_check_alike(const struct profile *a, const struct profile *b)
{
    const struct profile_event *first = measure_event(a), *second = measure_event(b);
    AUTO_FREE char *first_name = essence_of(first->name);
    AUTO_FREE char *second_name = essence_of(second->name);
    if (first->unit == second->unit && strcmp(first_name, second_name) == 0 &&
        a->counts_calls == b->counts_calls)
        return NULL;
    return error_create(ERROR_UNSUPPORTED,
                        "one profile has %s of \"%s\" and another has %s of \"%s\"; use profiles "
                        "of one event, or turn each into bare counts with \"report -f folded\"",
                        measure_count_name(a), first->name, measure_count_name(b), second->name);
}
