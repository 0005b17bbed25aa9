/* Reading speedscope's own format. Each of its profiles is a thread, and each unit an event. */
#include "analysis/measure.h"
#include "report/read/builder.h"
#include "report/read/reader.h"
#include "util/clock.h"
#include "util/json_text.h"
#include "util/text.h"

#include <jansson.h>
#include <math.h>

#define EVENT_TIME "time"
#define JSON_SPACES " \t\r\n"

static const struct unit {
    const char *name, *event;
    enum weight_unit unit;
    uint64_t factor;
} units[] = {
    {"none", EVENT_UNNAMED, UNIT_EVENTS, 1},
    {"nanoseconds", EVENT_TIME, UNIT_NANOSECONDS, 1},
    {"microseconds", EVENT_TIME, UNIT_NANOSECONDS, 1000},
    {"milliseconds", EVENT_TIME, UNIT_NANOSECONDS, MILLISECOND},
    {"seconds", EVENT_TIME, UNIT_NANOSECONDS, SECOND},
    {"bytes", "alloc", UNIT_BYTES, 1},
};

/* A frame of an evented profile that has not been closed. */
struct open_frame {
    uint32_t frame, stack;
    size_t span;
};

struct reading {
    struct builder builder;
    VECTOR(uint32_t) frames;
    struct word_map tids;            /* how many profiles have each */
    uint32_t events[UNIT_BYTES + 1]; /* of each unit; or NO_INDEX */
    bool is_trace;                   /* all profiles are evented, and in units of time */
    long double origin;              /* of a trace, in nanoseconds */

    /* Of the profile that is being read. */
    const struct unit *unit;
    struct tally tally;
    VECTOR(struct open_frame) open;
};

static void reading_deinit(struct reading *reading)
{
    builder_deinit(&reading->builder);
    vector_deinit(&reading->frames);
    vector_deinit(&reading->open);
    word_map_deinit(&reading->tids);
}

#define MALFORMED(...) error_create(ERROR_MALFORMED, __VA_ARGS__)

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static struct error *array_in(const json_t *object, const char *key, const json_t **array)
{
    *array = json_object_get(object, key);
    return json_is_array(*array) ? NULL : MALFORMED("\"%s\" is missing, or is no array", key);
}

/* It holds every integer exactly. */
static long double number_of(const json_t *value)
{
    return json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value);
}

/* Returns VALUE if it is from 0 to HIGHEST, and otherwise 0. */
static uint64_t optional_number(const json_t *value, uint64_t highest)
{
    long double number = number_of(value);
    return number > 0 && number <= highest ? (uint64_t)number : 0;
}

static const struct unit *unit_of(const json_t *profile)
{
    const char *name = text_in(profile, "unit");
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(name, units[i].name) == 0)
            return &units[i];
    return *name ? NULL : units;
}

static struct error *read_frames(struct reading *reading, const json_t *root)
{
    const json_t *frames;
    TRY(array_in(json_object_get(root, "shared"), "frames", &frames));
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);
        if (!json_is_string(json_object_get(frame, "name")))
            return MALFORMED("frame %zu has no \"name\"", i);
        const char *name = text_in(frame, "name"), *file = text_in(frame, "file");
        uint64_t line = optional_number(json_object_get(frame, "line"), INT32_MAX);
        /* As a module, its file tells a foreign function from others of its name. */
        struct function function = {name, builder_kind_of(name), file, file, (uint32_t)line};
        struct frame place = {builder_function(&reading->builder, function), NO_INDEX};
        vector_push(&reading->frames, profile_frame(reading->builder.profile, &place));
    }
    return NULL;
}

static struct error *find_frame(const struct reading *reading, const json_t *index, uint32_t *frame)
{
    long double number = json_is_number(index) ? number_of(index) : -1;
    if (number < 0 || number >= reading->frames.count || number != (size_t)number)
        return MALFORMED("a frame is not one of the %zu in \"shared\"", reading->frames.count);
    *frame = reading->frames.items[(size_t)number];
    return NULL;
}

/* AMOUNT is in the profile's unit. Without a unit it is the count too. */
static struct error *add(struct reading *reading, uint32_t stack, uint64_t count,
                         long double amount)
{
    struct tally tally = reading->tally;
    tally.stack = stack;
    if (reading->unit->unit == UNIT_EVENTS)
        return builder_add_number(&reading->builder, tally, amount);
    tally.count = count;
    tally.weight = builder_round(amount * reading->unit->factor);
    return builder_add(&reading->builder, &tally);
}

static struct error *read_sample(struct reading *reading, const json_t *stack, const json_t *weight,
                                 const json_t *count)
{
    if (!json_is_array(stack))
        return MALFORMED("it is no array of frames");
    if (!json_is_number(weight) || number_of(weight) < 0)
        return MALFORMED("its weight is negative, or is no number");
    for (size_t i = 0; i < json_array_size(stack); i++) {
        uint32_t frame = 0;
        TRY(find_frame(reading, json_array_get(stack, i), &frame));
        TRY(builder_push(&reading->builder, frame));
    }
    return add(reading, builder_stack(&reading->builder, OUTERMOST_FIRST),
               optional_number(count, INT64_MAX) ?: number_of(weight) > 0, number_of(weight));
}

static struct error *read_sampled(struct reading *reading, const json_t *profile)
{
    const json_t *samples, *weights, *counts = json_object_get(profile, "counts");
    TRY(array_in(profile, "samples", &samples));
    TRY(array_in(profile, "weights", &weights));
    if (json_array_size(samples) != json_array_size(weights))
        return MALFORMED("it has %zu samples and %zu weights", json_array_size(samples),
                         json_array_size(weights));
    for (size_t i = 0; i < json_array_size(samples); i++)
        TRY(error_context(read_sample(reading, json_array_get(samples, i),
                                      json_array_get(weights, i), json_array_get(counts, i)),
                          "sample %zu", i));
    return NULL;
}

static uint64_t trace_time(const struct reading *reading, long double at)
{
    uint64_t time = builder_round(fmaxl(0, at * reading->unit->factor - reading->origin));
    return MIN(time, (uint64_t)INT64_MAX);
}

/* Gives the innermost open frame the stretch from FROM to TO. A millisecond counts as a sample. */
static struct error *pass_time(struct reading *reading, long double from, long double to)
{
    if (!reading->open.count || to == from)
        return NULL;
    uint64_t count = 0;
    if (reading->unit->unit == UNIT_NANOSECONDS)
        count = builder_round((to - from) * reading->unit->factor / MILLISECOND);
    return add(reading, vector_last(&reading->open)->stack, MAX(count, 1), to - from);
}

static struct error *open_frame(struct reading *reading, uint32_t frame, long double at)
{
    struct profile *profile = reading->builder.profile;
    size_t depth = reading->open.count;
    if (depth == MAX_READ_DEPTH)
        return builder_too_deep();
    uint32_t stack =
        profile_stack(profile, depth ? vector_last(&reading->open)->stack : NO_INDEX, frame);
    vector_push(&reading->open, (struct open_frame){frame, stack, profile->spans.count});
    if (reading->is_trace)
        vector_push(&profile->spans,
                    (struct span){reading->tally.thread, profile->frames.items[frame].function,
                                  (uint32_t)depth, trace_time(reading, at)});
    return NULL;
}

static struct error *close_frame(struct reading *reading, uint32_t frame, long double at)
{
    struct profile *profile = reading->builder.profile;
    if (!reading->open.count || vector_last(&reading->open)->frame != frame)
        return MALFORMED("it closes a frame that is not the innermost open one");
    size_t span = reading->open.items[--reading->open.count].span;
    if (reading->is_trace) {
        profile->spans.items[span].end = trace_time(reading, at);
        profile->duration = MAX(profile->duration, profile->spans.items[span].end);
    }
    return NULL;
}

static struct error *read_event(struct reading *reading, const json_t *event, long double *now)
{
    const json_t *at = json_object_get(event, "at");
    const char *type = text_in(event, "type");
    if (!json_is_number(at) || (strcmp(type, "O") != 0 && strcmp(type, "C") != 0))
        return MALFORMED("it needs a number \"at\", and the \"type\" O or C");
    if (number_of(at) < *now)
        return MALFORMED("it is earlier than the one before it");
    uint32_t frame = 0;
    TRY(find_frame(reading, json_object_get(event, "frame"), &frame));
    TRY(pass_time(reading, *now, number_of(at)));
    *now = number_of(at);
    return *type == 'O' ? open_frame(reading, frame, *now) : close_frame(reading, frame, *now);
}

static struct error *read_evented(struct reading *reading, const json_t *profile)
{
    const json_t *events;
    TRY(array_in(profile, "events", &events));
    long double now = -INFINITY;
    for (size_t i = 0; i < json_array_size(events); i++)
        TRY(error_context(read_event(reading, json_array_get(events, i), &now), "event %zu", i));
    if (reading->open.count)
        return MALFORMED("it ends with a frame still open (was the recording cut short?)");
    return NULL;
}

/* We write "[thread ID NAME]". Other profiles are numbered from 1. No two share a thread. */
static void choose_thread(struct reading *reading, const char *title, size_t index)
{
    struct thread thread = {.tid = (int32_t)index + 1, .name = title};
    AUTO_FREE char *name = NULL;
    if (text_starts_with(title, "[thread ") && text_ends_with(title, "]")) {
        char *end;
        long tid = strtol(title + strlen("[thread "), &end, 10);
        if (tid >= 0 && tid <= INT32_MAX && (*end == ' ' || *end == ']')) {
            end += *end == ' ';
            thread.tid = (int32_t)tid;
            thread.name = name = copy_bytes(end, strlen(end) - 1);
        }
    }
    if (word_map_put(&reading->tids, (uint64_t)thread.tid)->number++)
        thread.pid = (int32_t)index;
    builder_thread(&reading->builder, &thread, &reading->tally);
}

static struct error *choose_event(struct reading *reading, const struct unit *unit)
{
    reading->unit = unit;
    reading->tally = (struct tally){.event = (uint16_t)reading->events[unit->unit]};
    if (reading->events[unit->unit] == NO_INDEX)
        TRY(builder_event(&reading->builder, unit->event, unit->unit, &reading->tally.event));
    reading->events[unit->unit] = reading->tally.event;
    return NULL;
}

static struct error *read_profile(struct reading *reading, const json_t *profile, size_t index)
{
    const struct unit *unit = unit_of(profile);
    if (!unit)
        return MALFORMED("its \"unit\" is not a time, \"bytes\" or \"none\"");
    TRY(choose_event(reading, unit));
    choose_thread(reading, text_in(profile, "name"), index);
    if (strcmp(text_in(profile, "type"), "sampled") == 0)
        return read_sampled(reading, profile);
    if (strcmp(text_in(profile, "type"), "evented") == 0)
        return read_evented(reading, profile);
    return MALFORMED("its \"type\" is neither \"sampled\" nor \"evented\"");
}

static void find_trace(struct reading *reading, const json_t *profiles)
{
    reading->is_trace = true;
    reading->origin = INFINITY;
    for (size_t i = 0; i < json_array_size(profiles) && reading->is_trace; i++) {
        const json_t *profile = json_array_get(profiles, i);
        const json_t *first = json_array_get(json_object_get(profile, "events"), 0);
        const struct unit *unit = unit_of(profile);
        reading->is_trace = unit && unit->unit == UNIT_NANOSECONDS &&
                            strcmp(text_in(profile, "type"), "evented") == 0;
        if (reading->is_trace && first)
            reading->origin =
                fminl(reading->origin, number_of(json_object_get(first, "at")) * unit->factor);
    }
}

static struct error *read_file(struct reading *reading, const json_t *root)
{
    const json_t *profiles;
    TRY(read_frames(reading, root));
    TRY(array_in(root, "profiles", &profiles));
    find_trace(reading, profiles);
    for (size_t i = 0; i < json_array_size(profiles); i++)
        TRY(error_context(read_profile(reading, json_array_get(profiles, i), i), "profile %zu", i));
    return NULL;
}

static struct error *read_speedscope(struct stream *stream, const struct read_options *options,
                                     struct profile **profile)
{
    (void)options;
    TRY(stream_fill_whole(stream));
    json_error_t fault;
    json_auto_t *root = json_loadb(stream_bytes(stream), stream_size(stream), 0, &fault);
    if (!root)
        return json_syntax_error(&fault);
    CLEANUP(reading_deinit)
    struct reading reading = {.builder = builder_create(),
                              .events = {NO_INDEX, NO_INDEX, NO_INDEX}};
    TRY(error_context(read_file(&reading, root), "damaged speedscope file"));
    *profile = builder_finish(&reading.builder);
    return NULL;
}

static bool has_key(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key));) {
        at += strlen(key);
        if (at[strspn(at, JSON_SPACES)] == ':')
            return true;
    }
    return false;
}

/* Keys come in any order, but the others are short, so one of these is near the start. */
static bool recognizes(const char *start, size_t size)
{
    (void)size;
    /* JSON has no comments, but whoever pasted one in should be told that. */
    start += strspn(start, JSON_SPACES);
    while (*start && strchr("/#`", *start)) {
        start += strcspn(start, "\r\n");
        start += strspn(start, JSON_SPACES);
    }
    return *start == '{' && (has_key(start, "\"shared\"") || has_key(start, "\"profiles\""));
}

const struct reader reader_speedscope = {recognizes, read_speedscope};
