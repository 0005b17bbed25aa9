#include "perf/file/recording.h"

#include "perf/counter_name.h"
#include "util/text.h"

enum { UPDATE_OF_NAME = 2 };

void recording_deinit(struct recording *recording)
{
    vector_each (counter, &recording->counters)
        vector_deinit(&counter->ids);
    vector_deinit(&recording->counters);
    vector_deinit(&recording->command_line);
    build_id_table_deinit(&recording->build_ids);
    string_set_deinit(&recording->strings);
    word_map_deinit(&recording->counter_of_id);
}

/* The other byte order also lays out bit fields from the other end of each byte. */
static void read_flags(struct cursor *from, struct perf_event_attr *attr)
{
    uint8_t *flags = (uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + 8;
    for (size_t i = 0; i < 8; i++) {
        uint8_t byte = cursor_u8(from);
        for (int bit = 0; bit < 8; bit++)
            flags[i] |= (byte >> bit & 1) << (from->swapped ? 7 - bit : bit);
    }
}

/* A field that is past the end of an older attribute reads as zero, which is what it means. */
static struct perf_event_attr read_attr(struct cursor from)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    attr.type = cursor_u32(&from);
    cursor_u32(&from);
    attr.config = cursor_u64(&from);
    attr.sample_period = cursor_u64(&from);
    attr.sample_type = cursor_u64(&from);
    attr.read_format = cursor_u64(&from);
    read_flags(&from, &attr);
    attr.wakeup_events = cursor_u32(&from);
    attr.bp_type = cursor_u32(&from);
    attr.config1 = cursor_u64(&from);
    attr.config2 = cursor_u64(&from);
    attr.branch_sample_type = cursor_u64(&from);
    attr.sample_regs_user = cursor_u64(&from);
    attr.sample_stack_user = cursor_u32(&from);
    attr.clockid = (int32_t)cursor_u32(&from);
    attr.sample_regs_intr = cursor_u64(&from);
    attr.aux_watermark = cursor_u32(&from);
    attr.sample_max_stack = cursor_u16(&from);
    return attr;
}

struct error *recording_add_counter(struct recording *recording, struct cursor attr,
                                    struct cursor ids)
{
    if (attr.failed || attr.left < PERF_ATTR_SIZE_VER0)
        return error_create(ERROR_MALFORMED, "has a damaged description of an event");
    if (recording->counters.count == MAX_COUNTERS)
        return error_create(ERROR_LIMIT, "has more than the limit of %s events",
                            text_grouped(MAX_COUNTERS).text);
    recording->id_count += ids.left / sizeof(uint64_t);
    if (recording->id_count > MAX_COUNTER_IDS)
        return error_create(ERROR_LIMIT, "has more than the limit of %s event IDs",
                            text_grouped(MAX_COUNTER_IDS).text);
    struct recorded_counter counter = {.attr = read_attr(attr)};
    AUTO_FREE char *name = counter_name(&counter.attr);
    counter.name = string_set_intern(&recording->strings, name);
    while (ids.left >= sizeof(uint64_t)) {
        uint64_t id = cursor_u64(&ids);
        vector_push(&counter.ids, id);
        word_map_put(&recording->counter_of_id, id)->number = recording->counters.count;
    }
    vector_push(&recording->counters, counter);
    return NULL;
}

/* Returns the text that FIELD holds before its padding; NULL if FIELD could not be read. */
static const char *padded_text(struct recording *recording, struct cursor field)
{
    if (field.failed)
        return NULL;
    const char *text = field.left ? (const char *)field.at : "";
    uint32_t index = string_set_index(&recording->strings, text, strnlen(text, field.left));
    return recording->strings.strings.items[index];
}

static const char *read_string(struct recording *recording, struct cursor *from)
{
    return padded_text(recording, cursor_section(from, cursor_u32(from)));
}

static void rename_counter(struct recording *recording, size_t index, const char *name)
{
    if (index < recording->counters.count && name && *name)
        recording->counters.items[index].name = name;
}

static size_t counter_of_id(const struct recording *recording, uint64_t id, size_t fallback)
{
    const union word *index = word_map_find(&recording->counter_of_id, id);
    return index ? index->number : fallback;
}

static void read_event_names(struct recording *recording, struct cursor *from)
{
    uint32_t count = cursor_u32(from), attr_size = cursor_u32(from);
    for (uint32_t i = 0; i < count && !from->failed; i++) {
        cursor_bytes(from, attr_size);
        uint64_t id_count = cursor_u32(from);
        const char *name = read_string(recording, from);
        struct cursor ids = cursor_section(from, id_count * sizeof(uint64_t));
        rename_counter(recording, id_count ? counter_of_id(recording, cursor_u64(&ids), i) : i,
                       name);
    }
}

static void read_command_line(struct recording *recording, struct cursor *from)
{
    recording->command_line.count = 0;
    for (uint32_t count = cursor_u32(from); count && !from->failed; count--) {
        const char *word = read_string(recording, from);
        if (word)
            vector_push(&recording->command_line, word);
    }
}

static void read_clock_data(struct recording *recording, struct cursor *from)
{
    uint32_t version = cursor_u32(from);
    cursor_u32(from); /* which clock */
    uint64_t wall_time = cursor_u64(from), event_time = cursor_u64(from);
    if (version == 1 && !from->failed && wall_time > event_time) {
        recording->epoch = wall_time - event_time;
        recording->opened = event_time;
    }
}

static void read_build_ids(struct recording *recording, struct cursor *from)
{
    from->failed |= !build_id_table_read(&recording->build_ids, *from);
}

static void read_release(struct recording *recording, struct cursor *from)
{
    recording->release = read_string(recording, from);
}

static void read_architecture(struct recording *recording, struct cursor *from)
{
    recording->architecture = read_string(recording, from);
}

static void read_directory_version(struct recording *recording, struct cursor *from)
{
    recording->has_more_files = cursor_u64(from);
}

static void (*const feature_readers[])(struct recording *, struct cursor *) = {
    [FEATURE_BUILD_ID] = read_build_ids,        [FEATURE_RELEASE] = read_release,
    [FEATURE_ARCHITECTURE] = read_architecture, [FEATURE_COMMAND_LINE] = read_command_line,
    [FEATURE_EVENT_NAMES] = read_event_names,   [FEATURE_DIRECTORY] = read_directory_version,
    [FEATURE_CLOCK_DATA] = read_clock_data,
};

bool recording_wants_feature(uint64_t feature)
{
    return feature < COUNT_OF(feature_readers) && feature_readers[feature];
}

bool recording_add_feature(struct recording *recording, uint64_t feature, struct cursor contents)
{
    if (recording_wants_feature(feature))
        feature_readers[feature](recording, &contents);
    return !contents.failed;
}

static struct error *add_attr_record(struct recording *recording, struct cursor body)
{
    struct cursor start = body;
    cursor_u32(&start);
    uint32_t size = cursor_u32(&start);
    struct cursor attr = cursor_section(&body, size ? size : PERF_ATTR_SIZE_VER0);
    return recording_add_counter(recording, attr, body);
}

/* Before there were features in pipes, a tracepoint's name came by its number. */
static void add_event_type(struct recording *recording, struct cursor body)
{
    uint64_t config = cursor_u64(&body);
    for (size_t i = 0; i < recording->counters.count; i++) {
        const struct perf_event_attr *attr = &recording->counters.items[i].attr;
        if (attr->type == PERF_TYPE_TRACEPOINT && attr->config == config) {
            rename_counter(recording, i, padded_text(recording, body));
            return;
        }
    }
}

static void add_event_update(struct recording *recording, struct cursor body)
{
    uint64_t kind = cursor_u64(&body), id = cursor_u64(&body);
    if (kind == UPDATE_OF_NAME)
        rename_counter(recording, counter_of_id(recording, id, SIZE_MAX),
                       padded_text(recording, body));
}

struct error *recording_add_record(struct recording *recording, const struct stream_record *record)
{
    struct cursor body = record->body;
    switch (record->type) {
    case RECORD_ATTR:
        return add_attr_record(recording, body);
    case RECORD_EVENT_TYPE:
        add_event_type(recording, body);
        break;
    case RECORD_EVENT_UPDATE:
        add_event_update(recording, body);
        break;
    case RECORD_BUILD_ID:
        build_id_table_read(&recording->build_ids,
                            cursor_over(record->bytes, record->size, body.swapped));
        break;
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        recording_add_feature(recording, feature, body);
        break;
    }
    default:
        break;
    }
    return NULL;
}

bool recorded_counter_is_waits(const struct recorded_counter *counter)
{
    return counter->attr.type == PERF_TYPE_SOFTWARE &&
           counter->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
           text_starts_with(counter->name, "offcpu-time");
}

enum machine recording_machine(const struct recording *recording)
{
    const char *name = recording->architecture;
    if (name && !strcmp(name, "x86_64"))
        return MACHINE_X86_64;
    if (name)
        return !strcmp(name, "arm64") || text_starts_with(name, "aarch64") ? MACHINE_AARCH64
                                                                           : MACHINE_OTHER;
    /* The registers that perf asks for give the machine away. On x86-64 it leaves out DS to GS. */
    vector_each (counter, &recording->counters) {
        uint64_t mask = counter->attr.sample_regs_user;
        if (mask == 0xff0fff)
            return MACHINE_X86_64;
        if (mask)
            return (uint32_t)mask == UINT32_MAX ? MACHINE_AARCH64 : MACHINE_OTHER;
    }
    return MACHINE_HOST;
}
