/* The pprof format: a gzipped message Profile, as profile.proto of github.com/google/pprof has it.
 */
#include "analysis/caption.h"
#include "analysis/measure.h"
#include "profile/amount.h"
#include "report/format.h"
#include "util/clock.h"
#include "util/protobuf.h"
#include "util/text.h"

#include <zlib.h>

/* The numbers of the fields. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_TIME_NANOS = 9,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_STR = 2 };
enum {
    MAPPING_ID = 1,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILENAMES = 8,
    MAPPING_HAS_LINES = 9
};
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION_ID = 1, LINE_LINE = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILENAME = 4, FUNCTION_START_LINE = 5 };

enum { ONLY_MAPPING = 1, GZIP_WINDOW = 15 + 16, CHUNK = 1 << 16 };

struct encoder {
    const struct profile *profile;
    const struct format_options *options;
    struct string_set strings;
    struct word_map functions; /* (name, function) -> id */
    bool *has_location;        /* by location id */
    struct buffer pending;     /* fields of the Profile that are not yet compressed */
    z_stream gzip;
    FILE *out;
};

static void compress_pending(struct encoder *encoder, int flush)
{
    z_stream *gzip = &encoder->gzip;
    gzip->next_in = (Bytef *)encoder->pending.bytes;
    gzip->avail_in = (uInt)encoder->pending.size;
    do {
        Bytef chunk[CHUNK];
        gzip->next_out = chunk;
        gzip->avail_out = sizeof chunk;
        deflate(gzip, flush);
        fwrite(chunk, 1, sizeof chunk - gzip->avail_out, encoder->out);
    } while (!gzip->avail_out);
    gzip->next_out = NULL;
    buffer_resize(&encoder->pending, 0);
}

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
    if (event->unit == UNIT_BYTES)
        return "alloc_space";
    if (text_starts_with(event->name, "cpu-clock") || text_starts_with(event->name, "task-clock"))
        return "cpu";
    return *event->name && strcmp(event->name, measure_count_name(profile)) != 0 ? event->name
                                                                                 : "weight";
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
static uint64_t function_id(struct encoder *encoder, const char *label, uint32_t index)
{
    uint32_t name = string_of(encoder, label);
    union word *id = word_map_put(&encoder->functions, (uint64_t)name << 32 | index);
    if (id->number)
        return id->number;
    id->number = encoder->functions.count;
    AUTO_BUFFER struct buffer message = {0};
    protobuf_number(&message, FUNCTION_ID, id->number);
    protobuf_number(&message, FUNCTION_NAME, name);
    if (index != NO_INDEX) {
        const struct function *function = &encoder->profile->functions.items[index];
        protobuf_number(&message, FUNCTION_FILENAME, string_of(encoder, function->file));
        protobuf_number(&message, FUNCTION_START_LINE, function->line);
    }
    protobuf_nest(&encoder->pending, PROFILE_FUNCTION, &message);
    return id->number;
}

static void add_location(struct encoder *encoder, uint64_t id, const char *label,
                         const struct frame *frame)
{
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer message = {0};
    protobuf_number(&line, LINE_FUNCTION_ID, function_id(encoder, label, frame->function));
    protobuf_number(&line, LINE_LINE, frame->line);
    protobuf_number(&message, LOCATION_ID, id);
    protobuf_number(&message, LOCATION_MAPPING_ID, ONLY_MAPPING);
    protobuf_number(&message, LOCATION_ADDRESS, frame->address);
    protobuf_nest(&message, LOCATION_LINE, &line);
    protobuf_nest(&encoder->pending, PROFILE_LOCATION, &message);
    encoder->has_location[id] = true;
}

/* Locations are numbered from 1: first the frames, then the threads. */
static uint64_t frame_location(struct encoder *encoder, uint32_t frame)
{
    uint64_t id = frame + UINT64_C(1);
    if (!encoder->has_location[id]) {
        AUTO_BUFFER struct buffer label = {0};
        caption_append_frame(&label, encoder->profile, frame, encoder->options);
        add_location(encoder, id, buffer_text(&label), &encoder->profile->frames.items[frame]);
    }
    return id;
}

static uint64_t thread_location(struct encoder *encoder, uint32_t thread, const char *label)
{
    uint64_t id = encoder->profile->frames.count + thread + 1;
    if (!encoder->has_location[id])
        add_location(encoder, id, label, &(struct frame){.function = NO_INDEX});
    return id;
}

static void add_sample(struct encoder *encoder, const struct tally *tally, struct amount amount)
{
    const struct profile *profile = encoder->profile;
    AUTO_BUFFER struct buffer thread = {0};
    AUTO_BUFFER struct buffer part = {0};
    AUTO_BUFFER struct buffer message = {0};
    caption_append_thread(&thread, measure_thread(profile, tally->thread));

    const struct stack *stacks = profile->stacks.items;
    for (uint32_t stack = tally->stack; stack != NO_INDEX; stack = stacks[stack].parent)
        protobuf_varint(&part, frame_location(encoder, stacks[stack].frame));
    if (encoder->options->thread_frames && tally->thread < profile->threads.count)
        protobuf_varint(&part, thread_location(encoder, tally->thread, buffer_text(&thread)));
    protobuf_nest(&message, SAMPLE_LOCATION_ID, &part);

    protobuf_varint(&part, amount.count);
    protobuf_varint(&part, amount.weight);
    protobuf_nest(&message, SAMPLE_VALUE, &part);
    protobuf_number(&part, LABEL_KEY, string_of(encoder, "thread"));
    protobuf_number(&part, LABEL_STR, string_of(encoder, buffer_text(&thread)));
    protobuf_nest(&message, SAMPLE_LABEL, &part);
    protobuf_nest(&encoder->pending, PROFILE_SAMPLE, &message);
}

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->stack, b->stack);
}

/* One sample for each stack of each thread, whatever its buckets. */
static void add_samples(struct encoder *encoder)
{
    AUTO_VECTOR VECTOR(struct tally) tallies = {0};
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
        if (encoder->pending.size >= CHUNK)
            compress_pending(encoder, Z_NO_FLUSH);
    }
}

static struct error *write_pprof(const struct profile *profile,
                                 const struct format_options *options, FILE *out)
{
    AUTO_FREE bool *has_location =
        allocate(profile->frames.count + profile->threads.count + 1, sizeof *has_location);
    struct encoder encoder = {
        .profile = profile, .options = options, .has_location = has_location, .out = out};
    if (deflateInit2(&encoder.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    string_of(&encoder, ""); /* the table must start with it */
    add_description(&encoder);
    add_mapping(&encoder);
    add_samples(&encoder);
    vector_each (text, &encoder.strings.strings)
        protobuf_bytes(&encoder.pending, PROFILE_STRING_TABLE, *text, strlen(*text));
    compress_pending(&encoder, Z_FINISH);

    deflateEnd(&encoder.gzip);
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
