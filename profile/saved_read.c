#include "profile/durations.h"
#include "profile/label.h"
#include "profile/marker.h"
#include "profile/saved.h"
#include "profile/saved_value.h"
#include "profile/saved_words.h"
#include "util/byte_order_mark.h"
#include "util/json_text.h"
#include "util/text.h"

#include <inttypes.h>

enum { MAX_COLUMNS = 7 };

/* For each row of a table in the file, its index in the profile, where equal rows are one. */
typedef VECTOR(uint32_t) index_vector;

struct reader {
    const json_t *root;
    struct profile *profile;
    struct saved_place place;
    index_vector threads, functions, codes, frames, stacks, label_sets;
    VECTOR(uint64_t) open_ends; /* of the latest span and its callers, by depth */
};

static void reader_deinit(struct reader *reader)
{
    profile_destroy(reader->profile);
    vector_deinit(&reader->threads);
    vector_deinit(&reader->functions);
    vector_deinit(&reader->codes);
    vector_deinit(&reader->frames);
    vector_deinit(&reader->stacks);
    vector_deinit(&reader->label_sets);
    vector_deinit(&reader->open_ends);
}

static uint64_t read_u63(struct reader *reader, struct saved_value value)
{
    return (uint64_t)saved_integer(&reader->place, value, 0, INT64_MAX);
}

static uint32_t read_u32(struct reader *reader, struct saved_value value)
{
    return (uint32_t)saved_integer(&reader->place, value, 0, UINT32_MAX);
}

static const char *read_text(struct reader *reader, const json_t *object, const char *name)
{
    return profile_string(reader->profile, saved_text(&reader->place, saved_field(object, name)));
}

static uint32_t read_index(struct reader *reader, struct saved_value value,
                           const index_vector *table)
{
    int64_t row = saved_integer(&reader->place, value, 0, (int64_t)table->count - 1);
    return reader->place.error ? NO_INDEX : table->items[row];
}

static uint32_t read_index_or_none(struct reader *reader, struct saved_value value,
                                   const index_vector *table)
{
    if (!value.json || saved_integer(&reader->place, value, -1, (int64_t)table->count - 1) < 0)
        return NO_INDEX;
    return read_index(reader, value, table);
}

/* A file that lists no threads has one, with no name. */
static uint32_t read_thread_index(struct reader *reader, struct saved_value value)
{
    if (!reader->threads.count)
        vector_push(&reader->threads, profile_thread(reader->profile, 0, 0, ""));
    return read_index(reader, value, &reader->threads);
}

static void read_event(struct reader *reader, const json_t *object)
{
    struct profile_event event = {
        .name = read_text(reader, object, "name"),
        .unit = saved_word(&reader->place, saved_field(object, "unit"), saved_units),
        .samples = read_u63(reader, saved_field(object, "samples")),
        .lost = read_u63(reader, saved_field(object, "lost")),
        .throttled = read_u63(reader, saved_field(object, "throttled")),
    };
    if (reader->profile->events.count == MAX_EVENTS)
        saved_fail(&reader->place, "an event", "passes the limit of %d events", MAX_EVENTS);
    vector_push(&reader->profile->events, event);
}

static void read_thread(struct reader *reader, const json_t *object)
{
    int64_t pid = saved_integer(&reader->place, saved_field(object, "pid"), INT32_MIN, INT32_MAX);
    int64_t tid = saved_integer(&reader->place, saved_field(object, "tid"), INT32_MIN, INT32_MAX);
    const char *name = read_text(reader, object, "name");
    vector_push(&reader->threads,
                profile_thread(reader->profile, (int32_t)pid, (int32_t)tid, name));
}

static void read_function(struct reader *reader, const json_t *object)
{
    struct saved_place *place = &reader->place;
    struct function function = {
        .name = saved_text(place, saved_required(place, saved_field(object, "name"))),
        .kind = saved_word(place, saved_field(object, "kind"), saved_kinds),
        .module = saved_text(place, saved_field(object, "module")),
        .file = saved_text(place, saved_field(object, "file")),
        .line = read_u32(reader, saved_field(object, "line")),
        .form = read_u32(reader, saved_field(object, "form")),
        .is_edited = saved_integer(place, saved_field(object, "edited"), 0, 1),
    };
    struct saved_value excerpt = saved_field(object, "excerpt");
    if (saved_length(place, excerpt))
        function.excerpt = (struct excerpt){
            read_u32(reader, saved_cell(excerpt, 0)), read_u32(reader, saved_cell(excerpt, 1)),
            (uint32_t)saved_integer(place, saved_cell(excerpt, 2), 0, UINT32_MAX)};
    /* A later release may know more roles. One that we do not know is none. */
    const char *role = saved_text(place, saved_field(object, "role"));
    for (enum role known = 0; known < ROLES; known++)
        if (strcmp(role, saved_roles[known]) == 0)
            function.role = known;
    vector_push(&reader->functions, profile_function(reader->profile, &function));
}

static void read_code(struct reader *reader, const json_t *object)
{
    struct saved_place *place = &reader->place;
    AUTO_BUFFER struct buffer bytes = {0};
    saved_bytes(place, saved_field(object, "bytes"), &bytes);

    struct saved_value pairs = saved_field(object, "lines");
    size_t length = saved_length(place, pairs);
    if (length % 2)
        saved_fail(place, "lines", "has an offset without a line");
    AUTO_FREE struct code_line *lines = allocate(length / 2 + 1, sizeof *lines);
    for (size_t i = 0; i < length / 2; i++) {
        lines[i].offset = read_u32(reader, saved_cell(pairs, 2 * i));
        lines[i].line = read_u32(reader, saved_cell(pairs, 2 * i + 1));
        if (i && lines[i].offset < lines[i - 1].offset)
            saved_fail(place, "lines", "is not in order of offset");
    }

    struct code code = {
        .function = read_index(reader, saved_required(place, saved_field(object, "function")),
                               &reader->functions),
        .address = saved_address(place, saved_field(object, "address")),
        .bytes = (const uint8_t *)bytes.bytes,
        .size = (uint32_t)bytes.size,
        .lines = lines,
        .line_count = (uint32_t)(length / 2),
    };
    vector_push(&reader->codes, profile_add_code(reader->profile, &code));
}

static void read_label_set(struct reader *reader, const json_t *object)
{
    struct profile *profile = reader->profile;
    uint32_t set = 0;
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value)
    {
        struct label label = {key, json_string_value(value)};
        if (!label.text)
            label.stack =
                read_index(reader, (struct saved_value){value, "a label's stack"}, &reader->stacks);
        set = label_add(profile, set, label);
        if (!label_find(profile, set, profile_string(profile, key)))
            saved_fail(&reader->place, "a key", "passes the limit of %d keys", MAX_LABEL_KEYS);
    }
    vector_push(&reader->label_sets, set);
}

static void read_marker(struct reader *reader, const json_t *object)
{
    struct saved_value generation = saved_field(object, "generation");
    uint32_t generations = (uint32_t)MIN(read_u63(reader, generation), UINT8_MAX) + 1;
    marker_add(
        reader->profile,
        (struct marker){
            .name = read_text(reader, object, "name"),
            .thread = read_index_or_none(reader, saved_field(object, "thread"), &reader->threads),
            .start = read_u63(reader, saved_field(object, "start")),
            .duration = read_u63(reader, saved_field(object, "duration")),
            .count = read_u63(reader, saved_field(object, "count")),
            .generations = json_object_get(object, "generation") ? generations : 0,
            .survived = read_u63(reader, saved_field(object, "survived")),
            .heap = read_u63(reader, saved_field(object, "heap"))});
}

static void read_objects(struct reader *reader, struct saved_value list,
                         void (*read_object)(struct reader *reader, const json_t *object))
{
    struct saved_place *place = &reader->place;
    size_t length = saved_length(place, list);
    for (place->row = 0; place->row < length && !place->error; place->row++) {
        const json_t *object = json_array_get(list.json, place->row);
        if (!json_is_object(object))
            saved_fail(place, list.name, "holds something other than objects");
        place->table = list.name;
        read_object(reader, object);
        place->table = NULL;
    }
}

/* A table that is stored by column. */
struct table {
    const char *name;
    const char *columns[MAX_COLUMNS + 1];
    size_t required; /* how many of the first columns a table with rows must have */
    void (*read_row)(struct reader *reader, const struct saved_value *cells);
};

static void read_frame(struct reader *reader, const struct saved_value *cells)
{
    struct frame frame = {
        .function = read_index(reader, cells[0], &reader->functions),
        .code = read_index_or_none(reader, cells[1], &reader->codes),
        .offset = read_u32(reader, cells[2]),
        .line = read_u32(reader, cells[3]),
        .address = saved_address(&reader->place, cells[4]),
        .is_inlined = saved_integer(&reader->place, cells[5], 0, 1),
        .is_interpreted = saved_integer(&reader->place, cells[6], 0, 1),
    };
    vector_push(&reader->frames, profile_frame(reader->profile, &frame));
}

static const struct table frames_table = {
    "frames",
    {"function", "code", "offset", "line", "address", "inlined", "interpreted"},
    1,
    read_frame};

static void read_stack(struct reader *reader, const struct saved_value *cells)
{
    uint32_t frame = read_index(reader, cells[0], &reader->frames);
    uint32_t parent = read_index_or_none(reader, cells[1], &reader->stacks);
    vector_push(&reader->stacks, profile_stack(reader->profile, parent, frame));
}

static const struct table stacks_table = {"stacks", {"frame", "parent"}, 1, read_stack};

static void read_tally(struct reader *reader, const struct saved_value *cells)
{
    struct profile *profile = reader->profile;
    int64_t last_bucket = profile->bucket_width ? MAX_BUCKETS - 1 : 0;
    struct tally tally = {
        .stack = read_index(reader, cells[0], &reader->stacks),
        .count = read_u63(reader, cells[1]),
        .weight = read_u63(reader, cells[2].json ? cells[2] : cells[1]),
        .thread = read_thread_index(reader, cells[3]),
        .bucket = (uint32_t)saved_integer(&reader->place, cells[4], 0, last_bucket),
        .event = profile->event,
    };
    if (cells[6].json)
        tally.event =
            saved_integer(&reader->place, cells[6], 0, (int64_t)profile->events.count - 1);
    if (reader->label_sets.count || cells[5].json)
        tally.labels = read_index(reader, cells[5], &reader->label_sets);
    else if (!reader->place.error) /* A file without labels still has the threads' names. */
        tally.labels = label_add_thread(profile, 0, profile->threads.items[tally.thread].name);
    profile_add(profile, &tally);
}

static const struct table tallies_table = {
    "tallies", {"stack", "count", "weight", "thread", "bucket", "labels"}, 1, read_tally};
static const struct table other_tallies_table = {
    "other_tallies",
    {"stack", "count", "weight", "thread", "bucket", "labels", "event"},
    7,
    read_tally};

static void read_duration(struct reader *reader, const struct saved_value *cells)
{
    struct saved_place *place = &reader->place;
    struct saved_value names = saved_field(reader->root, "span_names");
    int64_t row = saved_integer(place, cells[0], 0, (int64_t)saved_length(place, names) - 1);
    if (!place->error)
        durations_add(reader->profile, (struct duration_bin){
                                           saved_text(place, saved_cell(names, (size_t)row)),
                                           read_u63(reader, cells[1]), read_u63(reader, cells[2]),
                                           read_u63(reader, cells[3]), read_u63(reader, cells[4])});
}

static const struct table durations_table = {
    "durations", {"name", "from", "count", "total", "longest"}, 5, read_duration};

static void check_nesting(struct reader *reader, const struct span *span)
{
    struct saved_place *place = &reader->place;
    const struct profile *profile = reader->profile;
    const struct span *previous = profile->spans.count ? vector_last(&profile->spans) : NULL;
    if (!previous || span->thread > previous->thread)
        reader->open_ends.count = 0;
    else if (span->thread < previous->thread)
        saved_fail(place, "thread", "is out of order");
    else if (span->start < previous->start)
        saved_fail(place, "start", "is out of order");

    const uint64_t *ends = reader->open_ends.items;
    if (span->end < span->start)
        saved_fail(place, "end", "is before the start");
    else if (span->depth > reader->open_ends.count)
        saved_fail(place, "depth", "skips a level");
    else if (span->depth < reader->open_ends.count && span->start < ends[span->depth])
        saved_fail(place, "start", "is before the end of the previous call");
    else if (span->depth && span->end > ends[span->depth - 1])
        saved_fail(place, "end", "is after the end of the caller");
    if (place->error)
        return;
    reader->open_ends.count = span->depth;
    vector_push(&reader->open_ends, span->end);
}

static void read_span(struct reader *reader, const struct saved_value *cells)
{
    struct span span = {
        .function = read_index(reader, cells[0], &reader->functions),
        .start = read_u63(reader, cells[1]),
        .end = read_u63(reader, cells[2]),
        .thread = read_thread_index(reader, cells[3]),
        .depth = read_u32(reader, cells[4]),
    };
    check_nesting(reader, &span);
    vector_push(&reader->profile->spans, span);
}

static const struct table spans_table = {
    "spans", {"function", "start", "end", "thread", "depth"}, 3, read_span};

static void read_table(struct reader *reader, const struct table *table)
{
    struct saved_place *place = &reader->place;
    const json_t *object = json_object_get(reader->root, table->name);
    if (object && !json_is_object(object))
        saved_fail(place, table->name, "is not an object of columns");

    struct saved_value columns[MAX_COLUMNS];
    size_t width = 0;
    size_t height = 0;
    for (; table->columns[width]; width++) {
        columns[width] = saved_field(object, table->columns[width]);
        height = MAX(height, json_array_size(columns[width].json));
    }
    for (size_t i = 0; i < width; i++) {
        const json_t *column = columns[i].json;
        if (column ? !json_is_array(column) || json_array_size(column) != height
                   : height && i < table->required)
            saved_fail(place, table->name, "needs a column \"%s\" of %zu rows", columns[i].name,
                       height);
    }

    place->table = table->name;
    for (place->row = 0; place->row < height && !place->error; place->row++) {
        struct saved_value cells[MAX_COLUMNS] = {{0}};
        for (size_t i = 0; i < width; i++)
            cells[i] = saved_cell(columns[i], place->row);
        table->read_row(reader, cells);
    }
    place->table = NULL;
}

static void read_run(struct reader *reader)
{
    struct saved_place *place = &reader->place;
    struct profile *profile = reader->profile;
    const json_t *root = reader->root;
    profile->event = (uint32_t)saved_integer(place, saved_field(root, "event"), 0,
                                             (int64_t)profile->events.count - 1);
    profile->counts_calls = saved_word(place, saved_field(root, "counts"), saved_counts);
    profile->command = read_text(reader, root, "command");
    profile->implementation = read_text(reader, root, "implementation");
    profile->machine = saved_word(place, saved_field(root, "machine"), saved_machines);
    profile->started = read_u63(reader, saved_field(root, "started"));
    profile->duration = read_u63(reader, saved_field(root, "duration"));
    profile->system_time = read_u63(reader, saved_field(root, "system_time"));
    profile->frequency = read_u32(reader, saved_field(root, "frequency"));
    profile->bucket_width = (uint64_t)saved_integer(place, saved_field(root, "bucket_width"), 0,
                                                    INT64_MAX / MAX_BUCKETS);

    struct saved_value notes = saved_field(root, "notes");
    for (size_t i = 0, length = saved_length(place, notes); i < length; i++)
        vector_push(&profile->notes,
                    profile_masked_string(profile, saved_text(place, saved_cell(notes, i))));
}

static struct error *read_profile(struct reader *reader)
{
    static const char *const required[] = {"events", "functions", "frames", "stacks", "tallies"};
    const json_t *root = reader->root;
    for (size_t i = 0; i < COUNT_OF(required); i++)
        saved_required(&reader->place, saved_field(root, required[i]));
    read_objects(reader, saved_field(root, "events"), read_event);
    read_run(reader);
    read_objects(reader, saved_field(root, "threads"), read_thread);
    read_objects(reader, saved_field(root, "functions"), read_function);
    read_objects(reader, saved_field(root, "code"), read_code);
    read_table(reader, &frames_table);
    read_table(reader, &stacks_table);
    read_objects(reader, saved_field(root, "label_sets"), read_label_set);
    read_table(reader, &tallies_table);
    read_table(reader, &other_tallies_table);
    read_objects(reader, saved_field(root, "markers"), read_marker);
    read_objects(reader, saved_field(root, "marker_sums"), read_marker);
    markers_settle(reader->profile);
    read_table(reader, &spans_table);
    read_table(reader, &durations_table);
    return error_context(reader->place.error, "damaged profile");
}

static struct error *check_version(const json_t *root)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    if (!format || strcmp(format, "lisp-perf") != 0)
        return error_create(ERROR_MALFORMED,
                            "this JSON is not a lisp-perf profile, nor speedscope's; "
                            "other JSON, such as the chrome format, cannot be read");
    int64_t version = json_integer_value(json_object_get(root, "version"));
    if (version < 1)
        return error_create(ERROR_MALFORMED,
                            "damaged profile: \"version\" is not a whole number from 1 up");
    if (version > SAVED_VERSION)
        return error_create(ERROR_UNSUPPORTED,
                            "the profile has format version %" PRId64
                            ", and this program reads version %d; use a newer lisp-perf",
                            version, SAVED_VERSION);
    return NULL;
}

struct error *saved_read(const char *text, size_t size, struct profile **profile)
{
    size_t mark = byte_order_mark_size(text, size);
    json_error_t fault;
    json_auto_t *root =
        json_loadb(size ? text + mark : "", size - mark, JSON_REJECT_DUPLICATES, &fault);
    if (!root)
        return json_syntax_error(&fault);
    TRY(check_version(root));

    CLEANUP(reader_deinit) struct reader reader = {.root = root, .profile = profile_create()};
    TRY(read_profile(&reader));
    *profile = TAKE(reader.profile);
    return NULL;
}
