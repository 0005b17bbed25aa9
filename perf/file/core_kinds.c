#include "perf/file/core_kinds.h"

#include "util/text.h"

#include <fnmatch.h>

/* The names of the units that count for one kind of core, with what follows them. */
static const char *const core_units[] = {
    "cpu_core/*/*", "cpu_atom/*/*", "cpu_lowpower/*/*", "armv[789]_*/*/*", "apple_*_pmu/*/*",
};

static bool names_a_core_unit(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(core_units); i++)
        if (fnmatch(core_units[i], name, FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* A generic event has the unit's type in the upper half of its number. Returns 0 if it has not. */
static uint32_t unit_of_generic(const struct perf_event_attr *attr)
{
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    return is_generic ? attr->config >> 32 : 0;
}

/* Splits "UNIT/EVENT/MODIFIERS" into "UNIT" and "EVENT:MODIFIERS". Returns false for no core's. */
static bool split_name(const struct recorded_counter *counter, char **unit, char **event)
{
    const char *name = counter->name, *first = strchr(name, '/'), *last = strrchr(name, '/');
    uint32_t type = unit_of_generic(&counter->attr);
    if (names_a_core_unit(name)) {
        *unit = copy_bytes(name, (size_t)(first - name));
        *event = format_string("%.*s%s%s", (int)(last - first - 1), first + 1,
                               last[1] && last[1] != ':' ? ":" : "", last + 1);
    } else if (type) {
        *unit = format_string("%u", type);
        *event = copy_string(name);
    }
    return *unit;
}

/* Returns the slot for TEXT and NUMBER in MAP. */
static union word *slot_of(struct word_map *map, struct string_set *strings, const char *text,
                           uint32_t number)
{
    return word_map_put(map,
                        (uint64_t)string_set_index(strings, text, strlen(text)) << 32 | number);
}

/* An event may be asked for twice, so the nth of one unit joins the nth of another. */
void core_kinds_join(const struct recording *recording, bool joins, struct joint_counters *joined)
{
    CLEANUP(word_map_deinit) struct word_map repeats = {0}, successors = {0};
    struct string_set *strings = &joined->strings;
    for (uint32_t i = 0; i < recording->counters.count; i++) {
        const struct recorded_counter *counter = &recording->counters.items[i];
        AUTO_FREE char *unit = NULL, *event = NULL;
        union word *successor = &(union word){0}; /* its joint's index + 1 */
        if (joins && split_name(counter, &unit, &event)) {
            uint32_t unit_index = string_set_index(strings, unit, strlen(unit));
            uint32_t repeat = slot_of(&repeats, strings, event, unit_index)->number++;
            successor = slot_of(&successors, strings, event, repeat);
        }
        if (successor->number) {
            joined->joints.items[successor->number - 1].name = string_set_intern(strings, event);
        } else {
            vector_push(&joined->joints, (struct joint_counter){counter->name, i});
            successor->number = joined->joints.count;
        }
        joined->joints.items[successor->number - 1].samples += counter->samples;
        vector_push(&joined->joint_of, successor->number - 1);
    }
}

void joint_counters_deinit(struct joint_counters *joined)
{
    vector_deinit(&joined->joints);
    vector_deinit(&joined->joint_of);
    string_set_deinit(&joined->strings);
}
