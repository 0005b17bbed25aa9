#include "perf/file/data_file.h"

#include "perf/record_queue.h"
#include "util/clock.h"
#include "util/text.h"

#include <libgen.h>

/* The kernel's records are taken in stretches of about this many bytes. */
enum { STRETCH_SIZE = 128 * 1024 };

static const double survey_share = 0.1;

struct data_file {
    struct data_header header;
    struct folder folder;
    struct recording recording;
    /* For each stretch, the earliest time in it or after it. Records without a time do not count.
     */
    VECTOR(uint64_t) horizons;
    uint64_t size_of_records;
    bool starts_with_exec, has_trace;
    VECTOR(char *) warnings;
    struct data_file_options options;
};

#define AUTO_DECODER CLEANUP(destroy_decoder)
#define AUTO_QUEUE CLEANUP(destroy_queue)

static void destroy_decoder(struct record_decoder **decoder)
{
    record_decoder_destroy(*decoder);
}

static void destroy_queue(struct record_queue **queue)
{
    record_queue_destroy(*queue);
}

void data_file_destroy_indirect(struct data_file **file)
{
    if (!*file)
        return;
    folder_deinit(&(*file)->folder);
    recording_deinit(&(*file)->recording);
    vector_deinit(&(*file)->horizons);
    vector_each (warning, &(*file)->warnings)
        free(*warning);
    vector_deinit(&(*file)->warnings);
    free(*file);
}

const struct recording *data_file_recording(const struct data_file *file)
{
    return &file->recording;
}

const struct data_header *data_file_header(const struct data_file *file)
{
    return &file->header;
}

const struct folder *data_file_folder(const struct data_file *file)
{
    return &file->folder;
}

uint64_t data_file_size_of_records(const struct data_file *file)
{
    return file->size_of_records;
}

const char *data_file_warning(const struct data_file *file, size_t index)
{
    return index < file->warnings.count ? file->warnings.items[index] : NULL;
}

static void show_progress(const struct data_file *file, const struct folder_reader *reader,
                          double from, double to)
{
    if (file->options.progress)
        file->options.progress(file->options.context,
                               from + (to - from) * folder_reader_done(reader));
}

/* Declares the counters from FIRST on, and returns how many there are. */
static size_t declare_counters(struct record_decoder *decoder, const struct recording *recording,
                               size_t first)
{
    for (size_t i = first; i < recording->counters.count; i++) {
        const struct recorded_counter *counter = &recording->counters.items[i];
        record_decoder_declare(decoder, &counter->attr, counter->ids.items, counter->ids.count, i);
        if (recorded_counter_is_waits(counter))
            record_decoder_expect_waits(decoder, i);
    }
    return recording->counters.count;
}

/* LEFT is the room in the current stretch. Returns whether RECORD begins a new one. */
static bool begins_stretch(int64_t *left, const struct stream_record *record)
{
    bool begins = *left <= 0;
    *left = (begins ? STRETCH_SIZE : *left) - (int64_t)record->size;
    return begins;
}

static void survey_record(struct data_file *file, const struct record_decoder *decoder,
                          const struct stream_record *record)
{
    uint64_t time = record_time(decoder, record->bytes, record->size);
    uint64_t *horizon = vector_last(&file->horizons);
    if (time && time < *horizon)
        *horizon = time;
    time = time < TIME_OF_SUMS ? time : 0;
    struct recording *recording = &file->recording;
    if (time && (!recording->start || time < recording->start)) {
        recording->start = time;
        file->starts_with_exec = record->type == PERF_RECORD_COMM;
    }
    recording->end = MAX(recording->end, time);
    if (record->type != PERF_RECORD_SAMPLE)
        return;
    uint32_t counter = record_counter(decoder, record->bytes, record->size);
    if (counter < recording->counters.count)
        recording->counters.items[counter].samples++;
}

static bool is_previewed(uint32_t type)
{
    return type == PERF_RECORD_FORK || type == PERF_RECORD_COMM || type == PERF_RECORD_MMAP ||
           type == PERF_RECORD_MMAP2;
}

static struct error *survey(struct data_file *file, struct folder_reader *reader,
                            struct record_decoder *decoder)
{
    size_t declared = declare_counters(decoder, &file->recording, 0);
    int64_t room = 0;
    for (struct stream_record record; folder_reader_next(reader, &record);) {
        file->size_of_records += record.size + record.payload_size;
        if (record.type >= RECORD_FIRST_OF_PERF) {
            file->has_trace |= record.type == RECORD_AUXTRACE;
            TRY(recording_add_record(&file->recording, &record));
            declared = declare_counters(decoder, &file->recording, declared);
            continue;
        }
        if (begins_stretch(&room, &record)) {
            vector_push(&file->horizons, FOREVER);
            show_progress(file, reader, 0, survey_share);
        }
        survey_record(file, decoder, &record);
        if (file->options.preview && is_previewed(record.type))
            TRY(record_decode(decoder, record.bytes, record.size, file->options.preview));
    }
    /* A process that perf attached to may have been idle, and left no record, for a while. */
    if (!file->starts_with_exec && file->recording.opened)
        file->recording.start = MIN(file->recording.start, file->recording.opened);
    uint64_t *horizons = file->horizons.items;
    for (size_t i = file->horizons.count; i > 1; i--)
        horizons[i - 2] = MIN(horizons[i - 2], horizons[i - 1]);
    return NULL;
}

/* DAMAGE, which may be NULL, is why the records ended early. The caller frees the result. */
static char *describe_flaw(const struct data_header *header, const struct error *damage)
{
    if (damage)
        return copy_string(damage->message);
    switch (header->state) {
    case DATA_UNFINISHED:
        return copy_string("is unfinished (was perf record killed, or is it still running?)");
    case DATA_CUT:
        return format_string("ends inside its data at byte %s (was the file cut short?)",
                             text_grouped(header->data.end).text);
    case DATA_BAD_FEATURES:
        return copy_string("is cut short or damaged after its data, where event names and build "
                           "IDs are");
    default:
        return NULL;
    }
}

static struct error *judge_survey(struct data_file *file, struct folder_reader *reader)
{
    AUTO_ERROR struct error *damage = folder_reader_take_error(reader);
    if (damage && (damage->kind != ERROR_MALFORMED || !file->recording.counters.count))
        return TAKE(damage);
    if (!file->recording.counters.count)
        return error_create(ERROR_MALFORMED, "describes no event (did perf record fail?)");
    uint64_t samples = 0;
    vector_each (counter, &file->recording.counters)
        samples += counter->samples;
    AUTO_FREE char *flaw = describe_flaw(&file->header, damage);
    if (flaw)
        vector_push(&file->warnings,
                    format_string("%s; kept %s sample%s", flaw, text_grouped(samples).text,
                                  samples == 1 ? "" : "s"));
    return NULL;
}

static struct error *find_parts(struct data_file *file)
{
    struct folder *folder = &file->folder;
    const char *path = file->options.path;
    vector_push(&folder->parts, (struct folder_part){file->header.data});
    if (path)
        TRY(folder_add_parts(folder, path));
    if (!file->recording.has_more_files)
        return NULL;
    if (path && folder->parts.count == 1) {
        AUTO_FREE char *copy = copy_string(path);
        TRY(folder_add_parts(folder, dirname(copy)));
    }
    if (folder->parts.count == 1)
        return error_create(ERROR_MALFORMED,
                            "is from perf record --threads, and lacks the files data.0, data.1 "
                            "and so on, which hold the samples; give the whole folder");
    return NULL;
}

struct error *data_file_open(int descriptor, const struct data_file_options *options,
                             struct data_file **result)
{
    AUTO_DATA_FILE struct data_file *file = allocate(1, sizeof *file);
    file->options = *options;
    TRY(data_header_read(descriptor, &file->header, &file->recording));
    TRY(find_parts(file));
    AUTO_DECODER struct record_decoder *decoder =
        record_decoder_create(file->header.data.swapped, MACHINE_OTHER);
    AUTO_FOLDER_READER struct folder_reader *reader = folder_reader_create(&file->folder, decoder);
    TRY(survey(file, reader, decoder));
    TRY(judge_survey(file, reader));
    *result = TAKE(file);
    return NULL;
}

/* The survey has warned of damage already. */
static struct error *take_new_error(struct folder_reader *reader)
{
    AUTO_ERROR struct error *error = folder_reader_take_error(reader);
    return error && error->kind != ERROR_MALFORMED ? TAKE(error) : NULL;
}

static struct record_decoder *create_decoder(const struct data_file *file)
{
    struct record_decoder *decoder =
        record_decoder_create(file->header.data.swapped, recording_machine(&file->recording));
    declare_counters(decoder, &file->recording, 0);
    return decoder;
}

struct error *data_file_visit(struct data_file *file, record_visitor *visit, void *context)
{
    AUTO_DECODER struct record_decoder *decoder = create_decoder(file);
    AUTO_FOLDER_READER struct folder_reader *reader = folder_reader_create(&file->folder, decoder);
    int64_t room = 0;
    for (struct stream_record record; folder_reader_next(reader, &record);) {
        if (begins_stretch(&room, &record))
            show_progress(file, reader, survey_share, 1);
        TRY(visit(context, &record, decoder));
    }
    return take_new_error(reader);
}

/* Stands between the decoder and the caller's sink. */
struct relay {
    struct data_file *file;
    const struct event_sink *sink;
    uint64_t latest;
    uint64_t late_events;
};

static struct error *relay_event(void *context, const struct event *event)
{
    struct relay *relay = context;
    bool has_waited = event->type == EVENT_SAMPLE && event->sample.cookie;
    relay->late_events += event->time && event->time < relay->latest && !has_waited;
    if (event->time >= TIME_OF_SUMS) {
        struct event sum = *event;
        sum.time = relay->file->recording.end;
        return relay->sink->accept(relay->sink->context, &sum);
    }
    relay->latest = MAX(relay->latest, event->time);
    if (event->type != EVENT_MAPPING || event->mapping.build_id.size)
        return relay->sink->accept(relay->sink->context, event);
    struct event completed = *event;
    completed.mapping.build_id =
        build_id_table_find(&relay->file->recording.build_ids, event->mapping.path);
    return relay->sink->accept(relay->sink->context, &completed);
}

static struct error *replay_sorted(struct data_file *file, struct folder_reader *reader,
                                   struct record_decoder *decoder, const struct event_sink *sink)
{
    AUTO_QUEUE struct record_queue *queue = record_queue_create(decoder);
    int64_t room = 0;
    size_t stretch = 0;
    for (struct stream_record record; folder_reader_next(reader, &record);) {
        if (record.type >= RECORD_FIRST_OF_PERF)
            continue;
        if (begins_stretch(&room, &record)) {
            if (stretch < file->horizons.count)
                TRY(record_queue_flush(queue, file->horizons.items[stretch++], sink));
            TRY(record_queue_shrink(queue, MAX_REORDER_SIZE, sink));
            show_progress(file, reader, survey_share, 1);
        }
        record_queue_push(queue, record.bytes, record.size);
    }
    return record_queue_flush(queue, FOREVER, sink);
}

static struct error *replay_as_stored(const struct data_file *file, struct folder_reader *reader,
                                      struct record_decoder *decoder, const struct event_sink *sink)
{
    int64_t room = 0;
    for (struct stream_record record; folder_reader_next(reader, &record);) {
        if (begins_stretch(&room, &record))
            show_progress(file, reader, survey_share, 1);
        if (record.type < RECORD_FIRST_OF_PERF)
            TRY(record_decode(decoder, record.bytes, record.size, sink));
    }
    return NULL;
}

/* Unless mappings have times as well as samples, the order of the file is the best there is. */
static bool can_be_sorted(const struct recording *recording)
{
    vector_each (counter, &recording->counters)
        if (counter->attr.sample_id_all && counter->attr.sample_type & PERF_SAMPLE_TIME)
            return true;
    return false;
}

struct error *data_file_replay(struct data_file *file, uint32_t counter,
                               const struct event_sink *sink)
{
    AUTO_DECODER struct record_decoder *decoder = create_decoder(file);
    record_decoder_follow_member(decoder, counter);
    AUTO_FOLDER_READER struct folder_reader *reader = folder_reader_create(&file->folder, decoder);
    struct relay relay = {file, sink};
    struct event_sink relay_sink = {relay_event, &relay};
    bool sorts = can_be_sorted(&file->recording);
    TRY(sorts ? replay_sorted(file, reader, decoder, &relay_sink)
              : replay_as_stored(file, reader, decoder, &relay_sink));
    TRY(record_decoder_finish(decoder, &relay_sink));
    TRY(take_new_error(reader));
    if (file->has_trace)
        vector_push(&file->warnings,
                    copy_string("has a hardware trace, which is not read; \"perf inject --itrace\" "
                                "turns it into samples"));
    if (record_decoder_rejected(decoder))
        vector_push(&file->warnings,
                    format_string("has records that are damaged or of no known event; skipped %s",
                                  text_grouped(record_decoder_rejected(decoder)).text));
    if (sorts && relay.late_events)
        vector_push(&file->warnings,
                    format_string("has records that are more than %d MiB out of order; %s came "
                                  "late, so frames near them may be misnamed",
                                  MAX_REORDER_SIZE >> 20, text_grouped(relay.late_events).text));
    return NULL;
}
