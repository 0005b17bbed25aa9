/* Recordings with waits, with deferred callchains and from two kinds of core; and their copies. */
#include "perf/file/data_copy.h"
#include "record/perf_data.h"
#include "tests/perf/synthetic.h"
#include "tests/unit.h"
#include "util/clock.h"
#include "util/file.h"

#include <sys/mman.h>

#define MAGIC UINT64_C(0x32454c4946524550)
#define USER ((uint64_t)PERF_CONTEXT_USER)
#define KERNEL ((uint64_t)PERF_CONTEXT_KERNEL)
#define DEFERRED ((uint64_t)-640)

enum { OTHER_ID = 8, CALLCHAIN_DEFERRED = 22, UPDATE_OF_NAME = 2 };

static void put_counter(struct writer *writer, struct perf_event_attr attr, uint64_t more_fields,
                        uint64_t id, const char *name)
{
    if (!writer->out.size)
        put_words(writer, MAGIC, 16);
    attr.sample_type = plain_attr.sample_type | more_fields;
    attr.sample_id_all = 1;
    begin_record(writer, RECORD_ATTR, 0);
    put_attr(writer, &attr, sizeof attr);
    put_words(writer, id);
    end_record(writer);
    begin_record(writer, RECORD_EVENT_UPDATE, 0);
    put_words(writer, UPDATE_OF_NAME, id);
    put_text(writer, name);
    end_record(writer);
}

static void begin_sample(struct writer *writer, uint16_t mode, uint64_t id, uint64_t address,
                         uint64_t time)
{
    begin_record(writer, PERF_RECORD_SAMPLE, mode);
    put_words(writer, id, address);
    put_pair(writer, PLAIN_PID, PLAIN_TID);
    put_words(writer, time);
}

static struct collection replay(const void *bytes, size_t size)
{
    AUTO_CLOSE int descriptor = unit_file(bytes, size);
    AUTO_DATA_FILE struct data_file *file = NULL;
    CHECK_OK(data_file_open(descriptor, &(struct data_file_options){0}, &file));
    struct collection collected = {0};
    struct event_sink sink = collection_sink(&collected);
    CHECK_OK(data_file_replay(file, 0, &sink));
    CHECK(!data_file_warning(file, 0));
    return collected;
}

static struct profile *read_profile(const struct writer *writer, const char *event)
{
    AUTO_CLOSE int file = unit_file(writer->out.bytes, writer->out.size);
    struct profile *profile = NULL;
    CHECK_OK(perf_data_read(file, &(struct perf_data_options){"made", event}, &profile));
    return profile;
}

static bool has_user_chain(const struct event *event, uint64_t leaf, uint64_t caller)
{
    struct callchain chain = event->sample.user;
    return chain.count == 2 && chain.addresses[0] == leaf && chain.addresses[1] == caller &&
           !event->sample.callchain_is_full;
}

static void put_deferring_sample(struct writer *writer, bool is_in_kernel, uint64_t time,
                                 uint64_t cookie)
{
    begin_sample(writer, is_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, PLAIN_ID,
                 0xa1, time);
    if (is_in_kernel)
        put_words(writer, 4, KERNEL, 0xa1, DEFERRED, cookie);
    else
        put_words(writer, 2, DEFERRED, cookie);
    end_record(writer);
}

static void put_deferred_chain(struct writer *writer, uint64_t time, uint64_t cookie, uint64_t leaf)
{
    begin_record(writer, CALLCHAIN_DEFERRED, PERF_RECORD_MISC_USER);
    put_words(writer, cookie, 2, leaf, 0xc1);
    end_plain_record(writer, time);
}

TEST(one_deferred_callchain_serves_all_samples_with_its_cookie)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        AUTO_WRITER struct writer writer = {.swapped = swapped};
        put_counter(&writer, plain_attr, PERF_SAMPLE_CALLCHAIN, PLAIN_ID, "cycles");
        put_deferred_chain(&writer, 40, 5, 0xb1); /* from a CPU whose ring was read earlier */
        put_deferring_sample(&writer, true, 10, 5);
        put_deferring_sample(&writer, true, 20, 5);
        put_plain_mapping(&writer, 30, "/meanwhile");
        put_deferred_chain(&writer, 41, 5, 0xb1); /* each event that asks gets the record */
        put_deferring_sample(&writer, false, 50, 7);
        put_deferred_chain(&writer, 51, 7, 0xa1);
        AUTO_COLLECTION struct collection got = replay(writer.out.bytes, writer.out.size);
        CHECK_EQUAL(got.events.count, 4);
        for (size_t i = 1; i <= 2; i++) {
            CHECK_EQUAL(got.events.items[i].time, 10 * i);
            CHECK_EQUAL(got.events.items[i].sample.kernel.count, 1);
            CHECK(has_user_chain(&got.events.items[i], 0xb1, 0xc1));
        }
        CHECK(has_user_chain(&got.events.items[3], 0xa1, 0xc1));
    }
}

TEST(a_sample_whose_deferred_callchain_never_comes_is_truncated)
{
    AUTO_WRITER struct writer writer = {0};
    put_counter(&writer, plain_attr, PERF_SAMPLE_CALLCHAIN, PLAIN_ID, "cycles");
    put_deferring_sample(&writer, false, 10, 5);
    put_deferred_chain(&writer, 11, 3, 0xa1);
    put_deferring_sample(&writer, true, 20, 7);
    AUTO_PROFILE struct profile *profile = read_profile(&writer, NULL);
    CHECK_EQUAL(profile_total(profile).count, 2);
    vector_each (tally, &profile->tallies) {
        uint32_t root = tally->stack;
        while (profile->stacks.items[root].parent != NO_INDEX)
            root = profile->stacks.items[root].parent;
        CHECK(root != tally->stack);
        CHECK_TEXT(profile->functions.items[profile_stack_function(profile, root)].name,
                   NAME_TRUNCATED);
    }
}

static void begin_waits(struct writer *writer, uint64_t more_fields)
{
    struct perf_event_attr waits = {PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT};
    put_counter(writer, plain_attr, 0, PLAIN_ID, "cycles");
    put_counter(writer, waits, PERF_SAMPLE_PERIOD | more_fields, OTHER_ID, "offcpu-time");
    begin_record(writer, PERF_RECORD_COMM, 0);
    put_pair(writer, 200, 201);
    put_text(writer, "worker");
    end_plain_record(writer, SECOND);
    put_plain_sample(writer, 2 * SECOND, 0xa1);
}

static void put_raw_wait(struct writer *writer, uint64_t time, uint32_t first_id,
                         uint32_t second_id)
{
    begin_sample(writer, PERF_RECORD_MISC_KERNEL, OTHER_ID, 0xdead, time);
    put_words(writer, 1);
    put_number(writer, 60, 4);
    put_pair(writer, first_id, second_id);
    put_words(writer, 9 * SECOND, 3, USER, 0xb1, 0xc1, 0);
    put_number(writer, 0, 4);
    end_record(writer);
}

TEST(sums_of_waits_are_nanoseconds_and_do_not_stretch_the_timeline)
{
    AUTO_WRITER struct writer writer = {0};
    begin_waits(&writer, PERF_SAMPLE_CALLCHAIN);
    begin_sample(&writer, PERF_RECORD_MISC_USER, OTHER_ID, 0xb1, TIME_OF_SUMS);
    put_words(&writer, 9 * SECOND, 3, USER, 0xb1, 0xc1);
    end_record(&writer);
    AUTO_PROFILE struct profile *profile = read_profile(&writer, "offcpu-time");
    CHECK_EQUAL(profile->duration, SECOND);
    CHECK(profile->bucket_width < SECOND / 10);
    CHECK_EQUAL(profile->events.items[profile->event].unit, UNIT_NANOSECONDS);
    CHECK_EQUAL(profile_total(profile).weight, 9 * SECOND);
}

TEST(a_wait_in_raw_data_is_of_the_thread_that_woke)
{
    AUTO_WRITER struct writer writer = {0};
    begin_waits(&writer, PERF_SAMPLE_RAW);
    put_raw_wait(&writer, 3 * SECOND, 201, 200);
    put_raw_wait(&writer, TIME_OF_SUMS, 200, 201);
    AUTO_COLLECTION struct collection got = replay(writer.out.bytes, writer.out.size);
    CHECK_EQUAL(got.events.count, 4);
    for (const struct event *wait = got.events.items + 2; wait < got.events.items + 4; wait++) {
        CHECK(wait->pid == 200 && wait->tid == 201 && wait->time == 3 * SECOND);
        CHECK_EQUAL(wait->sample.period, 9 * SECOND);
        CHECK(has_user_chain(wait, 0xb1, 0xc1) && !wait->sample.kernel.count);
    }
}

/* The first counter gets one sample, and the second two. With HAS_UNITS, their numbers differ. */
static void check_shown(const char *first, const char *second, bool has_units, const char *typed,
                        const char *name, uint64_t samples)
{
    AUTO_WRITER struct writer writer = {0};
    put_counter(&writer, (struct perf_event_attr){.config = (uint64_t)has_units * 4 << 32}, 0,
                PLAIN_ID, first);
    put_counter(&writer, (struct perf_event_attr){.config = (uint64_t)has_units * 8 << 32}, 0,
                OTHER_ID, second);
    for (uint64_t time = 1; time <= 3; time++) {
        begin_sample(&writer, PERF_RECORD_MISC_USER, time == 1 ? PLAIN_ID : OTHER_ID, 0xa1, time);
        end_record(&writer);
    }
    AUTO_PROFILE struct profile *profile = read_profile(&writer, typed);
    CHECK_TEXT(profile->events.items[profile->event].name, name);
    CHECK_EQUAL(profile->events.items[profile->event].samples, samples);
    CHECK_EQUAL(profile_total(profile).count, samples);
}

TEST(the_kinds_of_core_are_reported_together)
{
    check_shown("cpu_atom/cycles/P", "cpu_core/cycles/P", true, NULL, "cycles:P", 3);
    check_shown("cpu_core/cycles:u/", "cpu_atom/cycles:u/", false, "cycles", "cycles:u", 3);
    check_shown("armv8_cortex_a53/cpu_cycles/", "armv8_cortex_a72/cpu_cycles/", false, NULL,
                "cpu_cycles", 3);
    check_shown("cycles:P", "cycles:P", true, NULL, "cycles:P", 3);
}

TEST(one_kind_of_core_can_be_chosen_and_other_events_stay_apart)
{
    const char *core = "cpu_core/cycles/", *atom = "cpu_atom/cycles/";
    check_shown(core, atom, true, atom, atom, 2);
    check_shown(core, atom, true, "0", core, 1);
    check_shown(core, core, false, NULL, core, 1);
    check_shown(core, "cpu_atom/instructions/", true, NULL, core, 1);
    check_shown("cpu_core/cycles/u", "cpu_atom/cycles/k", true, NULL, "cpu_core/cycles/u", 1);
    check_shown("cpu/cycles/", "uncore/cycles/", false, NULL, "cpu/cycles/", 1);
}

static bool is_core(void *context, const struct event *event)
{
    (void)context;
    return !strcmp(event->mapping.path, "/lib/sbcl.core");
}

TEST(a_copy_changes_only_the_chosen_mappings_in_both_byte_orders)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        AUTO_WRITER struct writer writer = {.swapped = swapped};
        put_counter(&writer, plain_attr, 0, PLAIN_ID, "cycles");
        put_plain_mapping(&writer, 1, "/bin/sbcl");
        begin_record(&writer, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | MISC_MAPPING_HAS_BUILD_ID);
        put_pair(&writer, PLAIN_PID, PLAIN_TID);
        put_words(&writer, 0x5000, 0x1000, 0x300, UINT64_MAX, UINT64_MAX, UINT64_MAX);
        put_pair(&writer, PROT_EXEC | PROT_WRITE, 0);
        put_text(&writer, "/lib/sbcl.core");
        end_plain_record(&writer, 2);

        AUTO_CLOSE int descriptor = unit_file(writer.out.bytes, writer.out.size);
        AUTO_DATA_FILE struct data_file *file = NULL;
        CHECK_OK(data_file_open(descriptor, &(struct data_file_options){0}, &file));
        AUTO_FREE char *bytes = NULL;
        size_t size;
        FILE *out = open_memstream(&bytes, &size);
        CHECK_OK(data_copy_write(file, is_core, NULL, out));
        fclose(out);
        CHECK_EQUAL(size, writer.out.size);
        AUTO_COLLECTION struct collection got = replay(bytes, size);
        const struct mapping_event *core = &got.events.items[1].mapping;
        CHECK_TEXT(got.events.items[0].mapping.path, "/bin/sbcl");
        CHECK_TEXT(core->path, "//anon");
        CHECK(core->start == 0x5000 && core->offset == 0x5000 && core->is_writable);
        CHECK(!core->build_id.size && !core->inode && got.events.items[1].time == 2);
    }
}
