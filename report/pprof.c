/* The pprof format: a gzipped message Profile, as profile.proto of github.com/google/pprof has it.
 */
#include "analysis/caption.h"
#include "analysis/measure.h"
#include "report/format.h"
#include "report/pprof_fields.h"
#include "util/clock.h"
#include "util/gzip.h"
#include "util/protobuf.h"
#include "util/text.h"

enum { ONLY_MAPPING = 1 };

struct encoder {
    const struct profile *profile;
    const struct format_options *options;
    struct string_set strings;
    struct word_map functions; /* (name, function) -> id */
    bool *has_location;        /* by frame */
    struct buffer pending;     /* fields of the Profile that are not yet written */
};

/* pprof prints strings as they are, so they must not hold control characters. */
static uint32_t string_of(struct encoder *encoder, const char *text)
{
    AUTO_BUFFER struct buffer printable = {0};
    text_append_printable(&printable, text);
    return string_set_index(&encoder->strings, buffer_text(&printable), printable.size);
}

static void add_value_type(struct encoder *encoder, unsigned field, const char *type,
                           const char *unit)
{
    AUTO_BUFFER struct buffer message = {0};
    protobuf_number(&message, VALUE_TYPE_TYPE, string_of(encoder, type));
    protobuf_number(&message, VALUE_TYPE_UNIT, string_of(encoder, unit));
    protobuf_nest(&encoder->pending, field, &message);
}

/* Servers that take pprof files know CPU time and allocation by the names that Go gives them. */
static const char *weight_type(const struct profile *profile)
{
    const struct profile_event *event = measure_event(profile);
    if (event->unit == UNIT_BYTES && !measure_is_census(profile))
        return text_ends_with(event->name, "_space") ? event->name : "alloc_space";
    if (text_starts_with(event->name, "cpu-clock") || text_starts_with(event->name, "task-clock"))
        return "cpu";
    return *event->name && strcmp(event->name, measure_count_name(profile)) != 0 ? event->name
                                                                                 : PPROF_UNNAMED;
}

static void add_description(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    struct buffer *pending = &encoder->pending;
    const char *count = measure_count_name(profile), *weight = weight_type(profile);
    enum weight_unit unit = measure_event(profile)->unit;
    const char *unit_name = unit == UNIT_EVENTS ? "count" : measure_weight_name(profile);
    add_value_type(encoder, PROFILE_SAMPLE_TYPE, count, "count");
    add_value_type(encoder, PROFILE_SAMPLE_TYPE, weight, unit_name);
    add_value_type(encoder, PROFILE_PERIOD_TYPE, weight, unit_name);
    protobuf_number(pending, PROFILE_DEFAULT_SAMPLE_TYPE,
                    string_of(encoder, encoder->options->weights ? weight : count));
    if (unit == UNIT_NANOSECONDS && profile->frequency)
        protobuf_number(pending, PROFILE_PERIOD, SECOND / profile->frequency);
    protobuf_number(pending, PROFILE_TIME_NANOS, profile->started * MILLISECOND);
    protobuf_number(pending, PROFILE_DURATION_NANOS, profile->duration);
    protobuf_number(pending, PROFILE_COMMENT, string_of(encoder, profile->command));
    vector_each (note, &profile->notes)
        protobuf_number(pending, PROFILE_COMMENT, string_of(encoder, *note));
}

/* It says that everything has been named, so that pprof looks for no binary. */
static void add_mapping(struct encoder *encoder)
{
    AUTO_BUFFER struct buffer message = {0};
    protobuf_number(&message, MAPPING_ID, ONLY_MAPPING);
    protobuf_number(&message, MAPPING_HAS_FUNCTIONS, true);
    protobuf_number(&message, MAPPING_HAS_FILENAMES, true);
    protobuf_number(&message, MAPPING_HAS_LINES, true);
    protobuf_nest(&encoder->pending, PROFILE_MAPPING, &message);
}

/* There is no system_name: pprof would take the name for C++, and drop what is in parentheses. */
static uint64_t function_id(struct encoder *encoder, const char *caption, uint32_t index)
{
    uint32_t name = string_of(encoder, caption);
    union word *id = word_map_put(&encoder->functions, (uint64_t)name << 32 | index);
    if (id->number)
        return id->number;
    id->number = encoder->functions.count;
    AUTO_BUFFER struct buffer message = {0};
    protobuf_number(&message, FUNCTION_ID, id->number);
    protobuf_number(&message, FUNCTION_NAME, name);
    const struct function *function = &encoder->profile->functions.items[index];
    protobuf_number(&message, FUNCTION_FILENAME, string_of(encoder, function->file));
    protobuf_number(&message, FUNCTION_START_LINE, function->line);
    protobuf_nest(&encoder->pending, PROFILE_FUNCTION, &message);
    return id->number;
}

/* Locations are the frames, numbered from 1. */
static uint64_t location_id(struct encoder *encoder, uint32_t index)
{
    uint64_t id = index + UINT64_C(1);
    if (encoder->has_location[index])
        return id;
    encoder->has_location[index] = true;
    const struct frame *frame = &encoder->profile->frames.items[index];
    AUTO_BUFFER struct buffer caption = {0};
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer message = {0};
    caption_append_frame(&caption, encoder->profile, index, encoder->options);
    protobuf_number(&line, LINE_FUNCTION_ID,
                    function_id(encoder, buffer_text(&caption), frame->function));
    protobuf_number(&line, LINE_LINE, frame->line);
    protobuf_number(&message, LOCATION_ID, id);
    protobuf_number(&message, LOCATION_MAPPING_ID, ONLY_MAPPING);
    protobuf_number(&message, LOCATION_ADDRESS, frame->address);
    protobuf_nest(&message, LOCATION_LINE, &line);
    protobuf_nest(&encoder->pending, PROFILE_LOCATION, &message);
    return id;
}

static void add_sample(struct encoder *encoder, const struct tally *tally, struct amount amount)
{
    const struct profile *profile = encoder->profile;
    AUTO_BUFFER struct buffer part = {0};
    AUTO_BUFFER struct buffer message = {0};
    const struct stack *stacks = profile->stacks.items;
    for (uint32_t stack = tally->stack; stack != NO_INDEX; stack = stacks[stack].parent)
        protobuf_varint(&part, location_id(encoder, stacks[stack].frame));
    protobuf_nest(&message, SAMPLE_LOCATION_ID, &part);

    protobuf_varint(&part, amount.count);
    protobuf_varint(&part, amount.weight);
    protobuf_nest(&message, SAMPLE_VALUE, &part);
    const struct label_set *sets = profile->label_sets.items;
    for (uint32_t set = tally->labels; set; set = sets[set].rest) {
        const char *key = sets[set].label.key;
        protobuf_number(&part, LABEL_KEY, string_of(encoder, key));
        protobuf_number(&part, LABEL_STR, string_of(encoder, caption_of_label(profile, set, key)));
        protobuf_nest(&message, SAMPLE_LABEL, &part);
    }
    /* A number, since servers make a series for each text. */
    int32_t tid = measure_thread(profile, tally->thread)->tid;
    if (tid) {
        protobuf_number(&part, LABEL_KEY, string_of(encoder, PPROF_TID));
        protobuf_number(&part, LABEL_NUM, (uint64_t)tid);
        protobuf_nest(&message, SAMPLE_LABEL, &part);
    }
    protobuf_nest(&encoder->pending, PROFILE_SAMPLE, &message);
}

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->labels, b->labels) ?: COMPARE(a->stack, b->stack);
}

/* One sample for each stack of each thread and set of labels, whatever its buckets. */
static void write_samples(struct encoder *encoder, FILE *out)
{
    AUTO_VECTOR tally_vector tallies = {0};
    vector_each (tally, &encoder->profile->tallies)
        if (!amount_is_zero(amount_of(tally)))
            vector_push(&tallies, *tally);
    vector_sort(&tallies, compare_tallies);
    struct amount sum = {0};
    vector_each (tally, &tallies) {
        amount_add(&sum, amount_of(tally));
        if (tally != vector_last(&tallies) && compare_tallies(tally, tally + 1) == 0)
            continue;
        add_sample(encoder, tally, sum);
        sum = (struct amount){0};
        fwrite(encoder->pending.bytes, 1, encoder->pending.size, out);
        buffer_resize(&encoder->pending, 0);
    }
}

static struct error *write_pprof(const struct profile *profile,
                                 const struct format_options *options, FILE *out)
{
    AUTO_GZIP FILE *packed = gzip_open(out);
    AUTO_FREE bool *has_location = allocate(profile->frames.count, sizeof *has_location);
    const struct format_options shown = measure_true_to_shares(profile, options);
    struct encoder encoder = {.profile = profile, .options = &shown, .has_location = has_location};
    string_of(&encoder, ""); /* the table must start with it */
    add_description(&encoder);
    add_mapping(&encoder);
    write_samples(&encoder, packed);
    vector_each (text, &encoder.strings.strings)
        protobuf_bytes(&encoder.pending, PROFILE_STRING_TABLE, *text, strlen(*text));
    fwrite(encoder.pending.bytes, 1, encoder.pending.size, packed);

    buffer_deinit(&encoder.pending);
    word_map_deinit(&encoder.functions);
    string_set_deinit(&encoder.strings);
    return NULL;
}

const struct format format_pprof = {
    .name = "pprof",
    .endings = {".pb.gz", ".pprof"},
    .summary = "for go tool pprof and profile servers",
    .is_binary = true,
    .write = write_pprof,
};
