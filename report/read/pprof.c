/*
 * Reading pprof. Its fields come in any order and refer to each other, so one pass finds them, and
 * the tables are then read in the order of their use. Each type of sample becomes an event.
 */
#include "analysis/measure.h"
#include "profile/label.h"
#include "report/pprof_fields.h"
#include "report/read/builder.h"
#include "report/read/reader.h"
#include "util/clock.h"
#include "util/protobuf.h"
#include "util/text.h"

#include <inttypes.h>

enum { KNOWN_FIELDS = 16 };
/* A sample names a location in one byte, and a location may stand for many inlined frames. */
enum { FRAMES_PER_BYTE = 32 };

/* One of the values that each sample has. */
struct column {
    const char *type, *unit;
    uint64_t factor; /* to the event's unit */
    uint32_t count;  /* the column with the number of samples behind this one; or NO_INDEX */
    uint32_t event;  /* NO_INDEX for a column that only counts for the others */
};

/* The numeric fields of one message, by their numbers. */
struct numbers {
    uint64_t of[KNOWN_FIELDS];
};

struct reading {
    struct builder builder;
    struct cursor whole;
    struct numbers numbers;
    struct error *error; /* the first; what follows one reads as zero or empty */
    struct arena arena;
    VECTOR(const char *) strings;
    VECTOR(struct column) columns;
    struct word_map mappings, functions, locations; /* from an ID to a pointer into `arena` */
    uint64_t frames_left;
    uint64_t period; /* nanoseconds; 0 if unknown */
};

struct location {
    size_t count;
    uint32_t frames[]; /* the innermost first */
};

static void reading_deinit(struct reading *reading)
{
    builder_deinit(&reading->builder);
    arena_deinit(&reading->arena);
    vector_deinit(&reading->strings);
    vector_deinit(&reading->columns);
    word_map_deinit(&reading->mappings);
    word_map_deinit(&reading->functions);
    word_map_deinit(&reading->locations);
}

static void fail(struct reading *reading, struct error *error)
{
    if (reading->error)
        error_destroy(error);
    else
        reading->error = error;
}

#define DAMAGED(...) error_create(ERROR_MALFORMED, "damaged pprof file: " __VA_ARGS__)

static void check_whole(struct reading *reading, const struct cursor *cursor)
{
    if (cursor->failed)
        fail(reading, DAMAGED("a field is not whole (was the file cut short?)"));
}

/* Steps to the next field with this ID. */
static bool next_field(struct reading *reading, struct cursor *message, unsigned id,
                       struct cursor *contents)
{
    struct protobuf_field field;
    while (!reading->error && protobuf_read_field(message, &field)) {
        *contents = field.contents;
        if (field.id == id)
            return true;
    }
    check_whole(reading, message);
    return false;
}

#define each_field(contents, reading, message, id)                                                 \
    for (struct cursor rest = (message), contents; next_field(reading, &rest, id, &(contents));)

static struct numbers numbers_of(struct reading *reading, struct cursor message)
{
    struct numbers numbers = {0};
    for (struct protobuf_field field; protobuf_read_field(&message, &field);)
        if (field.id < KNOWN_FIELDS)
            numbers.of[field.id] = field.number;
    check_whole(reading, &message);
    return numbers;
}

static const char *string_at(struct reading *reading, uint64_t index)
{
    if (index < reading->strings.count)
        return reading->strings.items[index];
    fail(reading, DAMAGED("it has no string %" PRIu64, index));
    return "";
}

static const void *find(struct reading *reading, const struct word_map *table, const char *what,
                        uint64_t id)
{
    const void *item = word_map_pointer(table, id);
    if (!item)
        fail(reading, DAMAGED("it has no %s %" PRIu64, what, id));
    return item;
}

static void enter(struct reading *reading, struct word_map *table, const char *what, uint64_t id,
                  const void *item)
{
    if (!id || word_map_find(table, id))
        fail(reading, DAMAGED("%" PRIu64 " cannot be the ID of another %s", id, what));
    word_map_put(table, id)->pointer = (void *)item;
}

static uint32_t line_of(uint64_t number)
{
    return number <= INT32_MAX ? (uint32_t)number : 0;
}

static void read_strings(struct reading *reading)
{
    AUTO_BUFFER struct buffer valid = {0};
    each_field (text, reading, reading->whole, PROFILE_STRING_TABLE) {
        buffer_append_text(&valid, "");
        text_append_valid(&valid, (const char *)text.at,
                          MIN(text.left, 2 * (size_t)MAX_NAME_BYTES));
        vector_push(&reading->strings, profile_string(reading->builder.profile, valid.bytes));
        buffer_resize(&valid, 0);
    }
    if (!reading->strings.count || *reading->strings.items[0])
        fail(reading, DAMAGED("its table of strings is missing (was the file cut short?)"));
}

static enum weight_unit unit_of(const char *name, uint64_t *factor)
{
    static const struct {
        const char *name;
        enum weight_unit unit;
        uint64_t factor;
    } units[] = {
        {"nanoseconds", UNIT_NANOSECONDS, 1},
        {"ns", UNIT_NANOSECONDS, 1},
        {"microseconds", UNIT_NANOSECONDS, 1000},
        {"us", UNIT_NANOSECONDS, 1000},
        {"milliseconds", UNIT_NANOSECONDS, MILLISECOND},
        {"ms", UNIT_NANOSECONDS, MILLISECOND},
        {"seconds", UNIT_NANOSECONDS, SECOND},
        {"s", UNIT_NANOSECONDS, SECOND},
        {"bytes", UNIT_BYTES, 1},
        {"kilobytes", UNIT_BYTES, 1 << 10},
        {"megabytes", UNIT_BYTES, 1 << 20},
    };
    *factor = 1;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(name, units[i].name) == 0) {
            *factor = units[i].factor;
            return units[i].unit;
        }
    }
    return UNIT_EVENTS;
}

static struct column column_of(struct reading *reading, struct cursor message)
{
    struct numbers type = numbers_of(reading, message);
    return (struct column){string_at(reading, type.of[VALUE_TYPE_TYPE]),
                           string_at(reading, type.of[VALUE_TYPE_UNIT]), 1, NO_INDEX, NO_INDEX};
}

/* A first column of samples counts for all others. Else "alloc_objects" does for "alloc_space". */
static void make_events(struct reading *reading)
{
    struct profile *profile = reading->builder.profile;
    struct column *columns = reading->columns.items;
    profile->counts_calls = reading->columns.count > 1 && strcmp(columns->type, "calls") == 0;
    bool first_counts = profile->counts_calls ||
                        (reading->columns.count > 1 && strcmp(columns->type, "samples") == 0);
    const char *chosen = string_at(reading, reading->numbers.of[PROFILE_DEFAULT_SAMPLE_TYPE]);
    uint32_t shown = NO_INDEX;
    for (uint32_t i = first_counts; i < reading->columns.count; i++) {
        struct column *column = &columns[i];
        enum weight_unit unit = unit_of(column->unit, &column->factor);
        if (first_counts)
            column->count = 0;
        else if (unit == UNIT_EVENTS)
            column->count = i;
        else if (i && columns[i - 1].count == i - 1)
            column->count = i - 1;
        bool is_named = *column->type && strcmp(column->type, PPROF_UNNAMED) != 0;
        column->event = (uint32_t)profile->events.count;
        vector_push(&profile->events,
                    (struct profile_event){
                        is_named ? column->type : profile_string(profile, EVENT_UNNAMED), unit});
        if (*chosen && column->type == chosen)
            shown = MIN(shown, column->event);
    }
    profile->event = MIN(shown, (uint32_t)profile->events.count - 1);
}

static void read_columns(struct reading *reading)
{
    each_field (message, reading, reading->whole, PROFILE_SAMPLE_TYPE) {
        vector_push(&reading->columns, column_of(reading, message));
        if (reading->columns.count > MAX_READ_EVENTS)
            fail(reading, error_create(ERROR_LIMIT, "passes the limit of %d types of sample",
                                       MAX_READ_EVENTS));
    }
    if (reading->columns.count)
        make_events(reading);
    else
        fail(reading, DAMAGED("it does not say what its samples measure"));
}

static void read_description(struct reading *reading)
{
    struct profile *profile = reading->builder.profile;
    const uint64_t *numbers = reading->numbers.of;
    if (numbers[PROFILE_TIME_NANOS] <= INT64_MAX)
        profile->started = numbers[PROFILE_TIME_NANOS] / MILLISECOND;
    if (numbers[PROFILE_DURATION_NANOS] <= INT64_MAX)
        profile->duration = numbers[PROFILE_DURATION_NANOS];
    each_field (message, reading, reading->whole, PROFILE_PERIOD_TYPE) {
        uint64_t factor;
        if (unit_of(column_of(reading, message).unit, &factor) == UNIT_NANOSECONDS &&
            numbers[PROFILE_PERIOD] <= SECOND)
            reading->period = numbers[PROFILE_PERIOD] * factor;
    }
    if (reading->period)
        profile->frequency = (uint32_t)(SECOND / reading->period);
}

static void read_mappings_and_functions(struct reading *reading)
{
    each_field (message, reading, reading->whole, PROFILE_MAPPING) {
        struct numbers mapping = numbers_of(reading, message);
        enter(reading, &reading->mappings, "mapping", mapping.of[MAPPING_ID],
              string_at(reading, mapping.of[MAPPING_FILENAME]));
    }
    each_field (message, reading, reading->whole, PROFILE_FUNCTION) {
        struct numbers numbers = numbers_of(reading, message);
        struct function function = {
            .name = string_at(reading, numbers.of[FUNCTION_NAME]),
            .file = string_at(reading, numbers.of[FUNCTION_FILENAME]),
            .line = line_of(numbers.of[FUNCTION_START_LINE]),
        };
        if (!*function.name)
            function.name = string_at(reading, numbers.of[FUNCTION_SYSTEM_NAME]);
        function.kind = builder_kind_of(function.name);
        enter(reading, &reading->functions, "function", numbers.of[FUNCTION_ID],
              arena_copy(&reading->arena, &function, sizeof function));
    }
}

static uint32_t frame_of(struct reading *reading, struct function function, const char *module,
                         struct frame frame)
{
    function.module = module;
    if (text_starts_with(module, "[kernel"))
        function.kind = FUNCTION_KERNEL;
    if (function.kind == FUNCTION_LISP)
        frame.address = 0;
    frame.function = builder_function(&reading->builder, function);
    frame.code = NO_INDEX;
    return profile_frame(reading->builder.profile, &frame);
}

static void read_location(struct reading *reading, struct cursor message)
{
    static const struct function nameless = {"", FUNCTION_FOREIGN};
    struct numbers numbers = numbers_of(reading, message);
    const char *module =
        word_map_pointer(&reading->mappings, numbers.of[LOCATION_MAPPING_ID]) ?: "";
    struct frame frame = {.address = numbers.of[LOCATION_ADDRESS]};
    size_t lines = 0;
    each_field (line, reading, message, LOCATION_LINE)
        lines++;
    struct location *location = arena_allocate(
        &reading->arena, sizeof *location + MAX(lines, 1) * sizeof *location->frames);
    each_field (line, reading, message, LOCATION_LINE) {
        struct numbers place = numbers_of(reading, line);
        uint64_t id = place.of[LINE_FUNCTION_ID];
        const struct function *function =
            id ? find(reading, &reading->functions, "function", id) : NULL;
        frame.line = line_of(place.of[LINE_LINE]);
        frame.is_inlined = location->count + 1 < lines;
        location->frames[location->count++] =
            frame_of(reading, function ? *function : nameless, module, frame);
    }
    if (!lines)
        location->frames[location->count++] = frame_of(reading, nameless, module, frame);
    enter(reading, &reading->locations, "location", numbers.of[LOCATION_ID], location);
}

static uint32_t read_stack(struct reading *reading, struct cursor sample)
{
    each_field (ids, reading, sample, SAMPLE_LOCATION_ID) {
        while (ids.left && !reading->error) {
            const struct location *location =
                find(reading, &reading->locations, "location", protobuf_read_varint(&ids));
            for (size_t i = 0; location && i < location->count && !reading->error; i++)
                fail(reading,
                     reading->frames_left--
                         ? builder_push(&reading->builder, location->frames[i])
                         : error_create(ERROR_LIMIT,
                                        "its stacks pass the limit of %d frames for each byte",
                                        FRAMES_PER_BYTE));
        }
        check_whole(reading, &ids);
    }
    return builder_stack(&reading->builder, INNERMOST_FIRST);
}

static void read_labels(struct reading *reading, struct cursor sample, struct tally *tally)
{
    struct thread thread = {.name = ""};
    each_field (message, reading, sample, SAMPLE_LABEL) {
        struct numbers label = numbers_of(reading, message);
        const char *key = string_at(reading, label.of[LABEL_KEY]);
        const char *text = string_at(reading, label.of[LABEL_STR]);
        if (strcmp(key, PPROF_TID) == 0 && label.of[LABEL_NUM] <= INT32_MAX)
            thread.tid = (int32_t)label.of[LABEL_NUM];
        else if (strcmp(key, LABEL_THREAD) == 0)
            thread.name = text;
        else if (*key && *text)
            tally->labels =
                label_add(reading->builder.profile, tally->labels, (struct label){key, text});
    }
    builder_thread(&reading->builder, &thread, tally);
}

static void read_values(struct reading *reading, struct cursor sample, uint64_t *values)
{
    size_t count = 0;
    each_field (packed, reading, sample, SAMPLE_VALUE) {
        for (; packed.left; count++) {
            uint64_t value = protobuf_read_varint(&packed);
            if (count < reading->columns.count)
                values[count] = value;
            if (value > INT64_MAX && !reading->error)
                fail(reading, error_create(ERROR_UNSUPPORTED,
                                           "has negative values, as a difference of two profiles "
                                           "does; give both profiles to \"lisp-perf diff\""));
        }
        check_whole(reading, &packed);
    }
    if (count != reading->columns.count)
        fail(reading, DAMAGED("a sample has %zu values, and there are %zu types of sample", count,
                              reading->columns.count));
}

static void read_sample(struct reading *reading, struct cursor sample)
{
    uint64_t values[MAX_READ_EVENTS] = {0};
    read_values(reading, sample, values);
    struct tally tally = {.stack = read_stack(reading, sample)};
    read_labels(reading, sample, &tally);
    for (size_t i = 0; i < reading->columns.count && !reading->error; i++) {
        const struct column *column = &reading->columns.items[i];
        if (column->event == NO_INDEX)
            continue;
        tally.event = (uint16_t)column->event;
        tally.weight = builder_round((long double)values[i] * column->factor);
        bool has_period =
            reading->period &&
            reading->builder.profile->events.items[tally.event].unit == UNIT_NANOSECONDS;
        if (column->count != NO_INDEX)
            tally.count = values[column->count];
        else
            tally.count = MAX(has_period ? tally.weight / reading->period : 0, !!tally.weight);
        fail(reading, builder_add(&reading->builder, &tally));
    }
}

static struct error *read_pprof(struct stream *stream, const struct read_options *options,
                                struct profile **profile)
{
    (void)options;
    TRY(stream_fill_whole(stream));
    CLEANUP(reading_deinit)
    struct reading reading = {
        .builder = builder_create(),
        .whole = cursor_over(stream_bytes(stream), stream_size(stream), false),
        .frames_left = MAX_READ_DEPTH + FRAMES_PER_BYTE * (uint64_t)stream_size(stream),
    };
    reading.numbers = numbers_of(&reading, reading.whole);
    read_strings(&reading);
    read_columns(&reading);
    read_description(&reading);
    read_mappings_and_functions(&reading);
    each_field (message, &reading, reading.whole, PROFILE_LOCATION)
        read_location(&reading, message);
    each_field (message, &reading, reading.whole, PROFILE_SAMPLE)
        read_sample(&reading, message);
    TRY(reading.error);
    *profile = builder_finish(&reading.builder);
    return NULL;
}

/* The format has no signature. It is no text, and starts with fields that a Profile has. */
static bool recognizes(const char *start, size_t size)
{
    enum { FIELDS_TO_CHECK = 4 };
    struct cursor cursor = cursor_over(start, size, false);
    struct protobuf_field field;
    int fields = 0;
    for (; fields < FIELDS_TO_CHECK && protobuf_read_field(&cursor, &field); fields++) {
        bool is_message = field.id <= PROFILE_STRING_TABLE || field.id == PROFILE_PERIOD_TYPE;
        if (!field.id || field.id >= KNOWN_FIELDS ||
            (field.id != PROFILE_COMMENT && field.has_length != is_message))
            return false;
    }
    /* Most messages start with a number in field 1, whose key is a backspace. */
    return fields && (memchr(start, 0, size) || memchr(start, '\b', size));
}

const struct reader reader_pprof = {recognizes, read_pprof};
