#include "perf/file/data_file.h"
#include "tests/perf/synthetic.h"
#include "tests/unit.h"
#include "util/file.h"

#include <time.h>
#include <zstd.h>

#define MAGIC UINT64_C(0x32454c4946524550)

enum { ATTR_SIZE = 128, NEWER_ATTR_SIZE = 200, HEADER_SIZE = 104, SAMPLE_SIZE = 40 };

/* All that came of reading a file. */
struct reading {
    int descriptor;
    struct data_file *file;
    struct error *error;
    struct collection collected;
};

#define AUTO_READING CLEANUP(reading_deinit)

static void reading_deinit(struct reading *reading)
{
    data_file_destroy_indirect(&reading->file);
    error_destroy(reading->error);
    collection_deinit(&reading->collected);
    close_indirect(&reading->descriptor);
}

static struct reading read_bytes(const void *bytes, size_t size)
{
    struct reading reading = {.descriptor = unit_file(bytes, size)};
    reading.error =
        data_file_open(reading.descriptor, &(struct data_file_options){0}, &reading.file);
    struct event_sink sink = collection_sink(&reading.collected);
    if (!reading.error)
        reading.error = data_file_replay(reading.file, 0, &sink);
    return reading;
}

static struct reading read_sound(const struct writer *writer, size_t event_count)
{
    struct reading reading = read_bytes(writer->out.bytes, writer->out.size);
    CHECK_OK(TAKE(reading.error));
    CHECK(!data_file_warning(reading.file, 0));
    CHECK_EQUAL(reading.collected.events.count, event_count);
    return reading;
}

static void check_refusal(const void *bytes, size_t size, const char *part)
{
    AUTO_READING struct reading reading = read_bytes(bytes, size);
    CHECK_FAILS(TAKE(reading.error), part);
}

static void begin_pipe(struct writer *writer, size_t attr_size)
{
    put_words(writer, MAGIC, 16);
    begin_record(writer, RECORD_ATTR, 0);
    put_attr(writer, &plain_attr, attr_size);
    put_words(writer, PLAIN_ID);
    end_record(writer);
}

static void begin_file(struct writer *writer, const struct perf_event_attr *attr,
                       uint64_t data_size, uint64_t features)
{
    uint64_t entry_size = NEWER_ATTR_SIZE + 16;
    put_words(writer, MAGIC, HEADER_SIZE, entry_size, HEADER_SIZE + 8, entry_size);
    put_words(writer, HEADER_SIZE + 8 + entry_size, data_size, 0, 0, features, 0, 0, 0, PLAIN_ID);
    put_attr(writer, attr, NEWER_ATTR_SIZE);
    put_words(writer, HEADER_SIZE, 8);
}

static void put_samples(struct writer *writer, size_t count)
{
    for (size_t i = 1; i <= count; i++)
        put_plain_sample(writer, i, i);
}

static void put_build_id(struct writer *writer, const char id[static 20], const char *path)
{
    begin_record(writer, RECORD_BUILD_ID, PERF_RECORD_MISC_USER);
    put_number(writer, UINT32_MAX, 4);
    buffer_append(&writer->out, id, 20);
    put_number(writer, 0, 4);
    put_text(writer, path);
    end_record(writer);
}

TEST(a_file_from_a_newer_perf_is_read_in_both_byte_orders)
{
    struct perf_event_attr attr = plain_attr;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    for (int swapped = 0; swapped < 2; swapped++) {
        AUTO_WRITER struct writer writer = {.swapped = swapped};
        begin_file(&writer, &attr, 2 * SAMPLE_SIZE + 2 * 16,
                   1 << FEATURE_HOSTNAME | 1 << FEATURE_ARCHITECTURE | UINT64_C(1) << 60);
        put_plain_sample(&writer, 20, 0xa2);
        for (uint32_t unknown_type = 50; unknown_type < 200; unknown_type += 100) {
            begin_record(&writer, unknown_type, 0);
            put_words(&writer, UINT64_MAX);
            end_record(&writer);
        }
        put_plain_sample(&writer, 10, 0xa1);
        uint64_t text = writer.out.size + 3 * 16;
        put_words(&writer, text, 12, text, 12, text, 3);
        put_number(&writer, 8, 4);
        put_text(&writer, "aarch64");

        AUTO_READING struct reading reading = read_sound(&writer, 2);
        CHECK_EQUAL(reading.collected.events.items[0].sample.user.addresses[0], 0xa1);
        const struct recording *recording = data_file_recording(reading.file);
        CHECK_EQUAL(recording_machine(recording), MACHINE_AARCH64);
        const struct recorded_counter *counter = recording->counters.items;
        CHECK_TEXT(counter->name, "cpu-clock");
        CHECK(counter->attr.use_clockid && counter->attr.clockid == CLOCK_MONOTONIC);
        CHECK(counter->samples == 2 && recording->start == 10);
    }
}

TEST(a_pipe_may_have_attributes_of_any_age)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        for (size_t size = PERF_ATTR_SIZE_VER0; size <= NEWER_ATTR_SIZE; size += 8) {
            AUTO_WRITER struct writer writer = {.swapped = swapped};
            begin_pipe(&writer, size);
            put_samples(&writer, 3);
            AUTO_READING struct reading reading = read_sound(&writer, 3);
            CHECK_EQUAL(data_file_recording(reading.file)->counters.items->ids.items[0], PLAIN_ID);
        }
    }
}

TEST(data_that_follows_a_trace_record_is_stepped_over)
{
    enum { PAYLOAD_SAMPLES = 10000 };
    AUTO_WRITER struct writer writer = {0};
    begin_pipe(&writer, ATTR_SIZE);
    begin_record(&writer, RECORD_TRACING_DATA, 0);
    put_pair(&writer, SAMPLE_SIZE, 0);
    end_record(&writer);
    put_samples(&writer, 1);
    begin_record(&writer, RECORD_AUXTRACE, 0);
    put_words(&writer, PAYLOAD_SAMPLES * SAMPLE_SIZE, 0, 0, 0, 0);
    end_record(&writer);
    put_samples(&writer, PAYLOAD_SAMPLES + 2);
    AUTO_READING struct reading reading = read_bytes(writer.out.bytes, writer.out.size);
    CHECK_OK(TAKE(reading.error));
    CHECK_EQUAL(reading.collected.events.count, 2);
    CHECK(strstr(data_file_warning(reading.file, 0), "hardware trace"));
    CHECK(!data_file_warning(reading.file, 1));
}

TEST(mappings_get_the_build_ids_that_come_after_them)
{
    AUTO_WRITER struct writer writer = {0};
    begin_pipe(&writer, ATTR_SIZE);
    put_plain_mapping(&writer, 1, "/short");
    put_plain_mapping(&writer, 2, "/replaced");
    put_plain_mapping(&writer, 3, "/unlisted");
    put_build_id(&writer, "0123456789abcdef\0\0\0", "/short");
    put_build_id(&writer, "11111111111111111111", "/replaced");
    put_build_id(&writer, "22222222222222222222", "/replaced");
    AUTO_READING struct reading reading = read_sound(&writer, 3);
    const struct event *events = reading.collected.events.items;
    CHECK_EQUAL(events[0].mapping.build_id.size, 16);
    CHECK_TEXT((const char *)events[0].mapping.build_id.bytes, "0123456789abcdef");
    CHECK_EQUAL(events[1].mapping.build_id.size, 0);
    CHECK_EQUAL(events[2].mapping.build_id.size, 0);
}

TEST(records_far_out_of_order_are_sorted_without_round_marks)
{
    enum { CPUS = 4, EACH = 20000 };
    AUTO_WRITER struct writer writer = {0};
    begin_pipe(&writer, ATTR_SIZE);
    for (uint64_t cpu = 0; cpu < CPUS; cpu++)
        for (uint64_t i = 0; i < EACH; i++)
            put_plain_sample(&writer, 1 + i * CPUS + cpu, 0xa1);
    AUTO_READING struct reading reading = read_sound(&writer, CPUS * EACH);
    for (size_t i = 0; i < CPUS * EACH; i++)
        CHECK_EQUAL(reading.collected.events.items[i].time, i + 1);
}

/* Compresses COPIES of RECORDS as one stream, in records of TYPE that hold up to PIECE bytes. */
static void put_compressed(struct writer *writer, const struct buffer *records, size_t copies,
                           uint32_t type, size_t piece)
{
    size_t room = ZSTD_compressBound(records->size);
    AUTO_FREE char *packed = allocate(room, 1);
    size_t size = ZSTD_compress(packed, room, records->bytes, records->size, 1);
    CHECK(!ZSTD_isError(size));
    for (size_t done = 0, length; done < copies * size; done += length) {
        size_t at = done % size;
        length = MIN(piece, size - at);
        begin_record(writer, type, 0);
        if (type == RECORD_COMPRESSED_PADDED)
            put_words(writer, length);
        buffer_append(&writer->out, packed + at, length);
        if (type == RECORD_COMPRESSED_PADDED)
            put_number(writer, 0, -length % 8);
        end_record(writer);
    }
}

TEST(records_may_span_compressed_blocks)
{
    enum { COUNT = 20000 };
    for (int swapped = 0; swapped < 2; swapped++) {
        AUTO_WRITER struct writer records = {.swapped = swapped};
        put_samples(&records, COUNT);
        for (uint32_t type = RECORD_COMPRESSED; type <= RECORD_COMPRESSED_PADDED; type += 2) {
            AUTO_WRITER struct writer writer = {.swapped = swapped};
            begin_pipe(&writer, ATTR_SIZE);
            put_compressed(&writer, &records.out, 1, type, 1001);
            AUTO_READING struct reading reading = read_sound(&writer, COUNT);
            CHECK_EQUAL(vector_last(&reading.collected.events)->sample.user.addresses[0], COUNT);
        }
    }
}

TEST(data_that_expands_without_end_is_refused)
{
    /* These bytes are records of an unknown type, each 0x7f7f bytes long. */
    enum { SIZE = 16 << 20 };
    AUTO_BUFFER struct buffer records = {0};
    memset(buffer_reserve(&records, SIZE), 0x7f, SIZE);
    buffer_resize(&records, SIZE);
    AUTO_WRITER struct writer writer = {0};
    begin_pipe(&writer, ATTR_SIZE);
    put_compressed(&writer, &records, 100, RECORD_COMPRESSED, 60000);
    check_refusal(writer.out.bytes, writer.out.size, "limit of 8,192 times");
}

TEST(a_file_cut_anywhere_gives_its_whole_samples_and_a_warning)
{
    enum { COUNT = 5 };
    AUTO_WRITER struct writer writer = {0};
    begin_file(&writer, &plain_attr, COUNT * SAMPLE_SIZE, 1 << FEATURE_HOSTNAME);
    size_t data_start = writer.out.size;
    put_samples(&writer, COUNT);
    put_words(&writer, writer.out.size + 16, 8, 0);
    for (size_t size = 8; size < data_start; size++)
        check_refusal(writer.out.bytes, size, "cut short");
    for (size_t size = data_start; size < writer.out.size; size++) {
        AUTO_READING struct reading reading = read_bytes(writer.out.bytes, size);
        CHECK_OK(TAKE(reading.error));
        CHECK_EQUAL(reading.collected.events.count, (size - data_start) / SAMPLE_SIZE);
        CHECK(strstr(data_file_warning(reading.file, 0), "cut short"));
    }
}

TEST(an_unfinished_file_is_read_to_its_end)
{
    AUTO_WRITER struct writer writer = {0};
    begin_file(&writer, &plain_attr, 0, 1 << FEATURE_HOSTNAME);
    put_samples(&writer, 3);
    AUTO_READING struct reading reading = read_bytes(writer.out.bytes, writer.out.size);
    CHECK_EQUAL(reading.collected.events.count, 3);
    CHECK_TEXT(data_file_warning(reading.file, 0),
               "is unfinished (was perf record killed, or is it still running?); kept 3 samples");
}

TEST(a_record_of_no_size_ends_the_data)
{
    AUTO_WRITER struct writer writer = {0};
    begin_pipe(&writer, ATTR_SIZE);
    put_samples(&writer, 2);
    begin_record(&writer, PERF_RECORD_SAMPLE, 0);
    put_samples(&writer, 2);
    AUTO_READING struct reading reading = read_bytes(writer.out.bytes, writer.out.size);
    CHECK_EQUAL(reading.collected.events.count, 2);
    CHECK(strstr(data_file_warning(reading.file, 0), "smaller than its header at byte 240"));
}

TEST(other_files_are_refused_with_the_cause)
{
    check_refusal("", 0, "is empty");
    check_refusal("(defun main ())\n", 16, "is not a perf.data file");
    check_refusal("PERFFILE\x68\0\0\0\0\0\0", 16, "first version");
    AUTO_WRITER struct writer writer = {0};
    put_words(&writer, MAGIC, 16);
    check_refusal(writer.out.bytes, writer.out.size, "describes no event");
}

TEST(no_size_in_a_header_is_trusted)
{
    AUTO_WRITER struct writer writer = {0};
    begin_file(&writer, &plain_attr, SAMPLE_SIZE, 0);
    size_t data_start = writer.out.size;
    put_samples(&writer, 1);
    const size_t offsets[] = {16, 24, 32, 40, data_start - 16, data_start - 8};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        AUTO_FREE char *bytes = copy_bytes(writer.out.bytes, writer.out.size);
        memset(bytes + offsets[i], 0xff, 8);
        check_refusal(bytes, writer.out.size, "damaged");
    }
}
