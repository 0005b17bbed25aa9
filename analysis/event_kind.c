#include "analysis/event_kind.h"

#include "util/text.h"

#include <stdio.h>

const char *event_noun(const struct profile *profile)
{
    const struct profile_event *event = measure_event(profile);
    if (event->unit == UNIT_BYTES)
        return "allocation";
    bool counts_cycles = strstr(event->name, "cycles") && !strstr(event->name, "stall");
    if (event->unit == UNIT_NANOSECONDS || counts_cycles || !*event->name ||
        strcmp(event->name, EVENT_UNNAMED) == 0)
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
 */
static char *essence_of(const char *name)
{
    if (text_starts_with(name, "task-clock"))
        return copy_string("cpu-clock");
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
