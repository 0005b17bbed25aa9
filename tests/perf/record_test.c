#include "perf/record.h"
#include "perf/record_queue.h"
#include "tests/perf/synthetic.h"
#include "tests/unit.h"
#include "util/clock.h"

/* A decoder and a queue, with the records that go in and the events that come out. */
struct rig {
    struct writer writer;
    struct record_decoder *decoder;
    struct record_queue *queue;
    struct collection collected;
};

#define AUTO_RIG CLEANUP(rig_deinit)

static struct rig rig_for(const struct perf_event_attr *attr, bool swapped, enum machine machine)
{
    struct rig rig = {.writer.swapped = swapped,
                      .decoder = record_decoder_create(swapped, machine)};
    record_decoder_declare(rig.decoder, attr, (uint64_t[]){PLAIN_ID}, 1, 0);
    rig.queue = record_queue_create(rig.decoder);
    return rig;
}

static void rig_deinit(struct rig *rig)
{
    writer_deinit(&rig->writer);
    record_queue_destroy(rig->queue);
    record_decoder_destroy(rig->decoder);
    collection_deinit(&rig->collected);
}

static void push(struct rig *rig)
{
    record_queue_push(rig->queue, rig->writer.out.bytes, rig->writer.out.size);
    buffer_resize(&rig->writer.out, 0);
}

static void flush(struct rig *rig, uint64_t until)
{
    struct event_sink sink = collection_sink(&rig->collected);
    CHECK_OK(record_queue_flush(rig->queue, until, &sink));
}

/* Passes the record that was written, and checks that it gives COUNT events. */
static const struct event *decode(struct rig *rig, size_t count)
{
    rig->collected.events.count = 0;
    push(rig);
    flush(rig, FOREVER);
    CHECK_EQUAL(rig->collected.events.count, count);
    return rig->collected.events.items;
}

static void check_addresses(struct callchain chain, const uint64_t *addresses, size_t count)
{
    CHECK_EQUAL(chain.count, count);
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(chain.addresses[i], addresses[i]);
}

#define CHECK_CHAIN(chain, ...)                                                                    \
    check_addresses(chain, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)

static void put_registers(struct writer *writer, uint64_t mask)
{
    put_words(writer, PERF_SAMPLE_REGS_ABI_64);
    for (unsigned index = 0; index < 64; index++)
        if (mask >> index & 1)
            put_words(writer, 0x500 + index);
}

static void put_sample_with_every_field(struct writer *writer, uint64_t register_mask)
{
    begin_record(writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
    put_words(writer, PLAIN_ID, 0xf1);
    put_pair(writer, PLAIN_PID, PLAIN_TID);
    put_words(writer, 55, 0xadd, PLAIN_ID, 0x57, 0, 999); /* time to period */
    put_words(writer, 1, 2, 3, PLAIN_ID, 4);              /* read */
    put_words(writer, 6, PERF_CONTEXT_KERNEL, 0xf1, 0xf2, PERF_CONTEXT_USER, 0xa1, 0xa2);
    put_pair(writer, 4, 0xdead);         /* raw */
    put_words(writer, 1, 9, 1, 2, 3, 4); /* one branch, with an index and a counter */
    put_registers(writer, register_mask);
    put_words(writer, 32, 0x11, 0x22, 0xbad, 0xbad, 16);
    put_words(writer, 1, 2, 3, 0, 4, 0, 5, 6, 7); /* weight to page sizes */
    end_record(writer);
}

static const struct perf_event_attr every_field = {
    .sample_type = (1 << 24) - 1,
    .read_format = 0x17,
    .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | 1 << 17 | 1 << 19,
    .sample_regs_user = 0xff0fff,
};

TEST(a_sample_with_every_field_is_read_in_both_byte_orders)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        AUTO_RIG struct rig rig = rig_for(&every_field, swapped, MACHINE_X86_64);
        put_sample_with_every_field(&rig.writer, every_field.sample_regs_user);
        const struct event *event = decode(&rig, 1);
        CHECK(event->pid == PLAIN_PID && event->tid == PLAIN_TID && event->time == 55);
        const struct sample *sample = &event->sample;
        CHECK_EQUAL(sample->period, 999);
        CHECK_CHAIN(sample->kernel, 0xf1, 0xf2);
        CHECK_CHAIN(sample->user, 0xa1, 0xa2);
        CHECK_EQUAL(sample->registers->pc, 0x508);
        CHECK_EQUAL(sample->registers->known, 0xffff);
        CHECK_EQUAL(sample->registers->values[1], 0x503); /* rdx */
        CHECK_EQUAL(sample->registers->values[3], 0x501); /* rbx */
        CHECK_EQUAL(sample->registers->values[15], 0x517);
        uint64_t word;
        CHECK(stack_window_read(&sample->stack, 0x507 + 8, &word) && word == 0x22);
        CHECK_EQUAL(sample->stack.size, 16);
    }
}

TEST(aarch64_registers_keep_their_numbers)
{
    struct perf_event_attr attr = every_field;
    attr.sample_regs_user = processor_of(MACHINE_AARCH64)->sampled_registers;
    AUTO_RIG struct rig rig = rig_for(&attr, false, MACHINE_AARCH64);
    put_sample_with_every_field(&rig.writer, attr.sample_regs_user);
    const struct sample *sample = &decode(&rig, 1)->sample;
    CHECK_EQUAL(sample->registers->pc, 0x520);
    CHECK_EQUAL(sample->registers->values[AARCH64_LR], 0x51e);
    CHECK_EQUAL(sample->stack.start, 0x51f);
}

TEST(a_sample_that_is_too_short_is_rejected)
{
    AUTO_RIG struct rig rig = rig_for(&every_field, false, MACHINE_X86_64);
    put_sample_with_every_field(&rig.writer, every_field.sample_regs_user);
    size_t needed = rig.writer.out.size - 9 * 8;
    for (size_t size = 0; size < needed; size++)
        record_queue_push(rig.queue, rig.writer.out.bytes, size);
    decode(&rig, 1);
    CHECK_EQUAL(record_decoder_rejected(rig.decoder), needed);
}

TEST(the_period_comes_from_the_counter_when_samples_lack_it)
{
    AUTO_RIG struct rig rig = rig_for(&plain_attr, false, MACHINE_OTHER);
    put_plain_sample(&rig.writer, 1, 0xa1);
    const struct sample *sample = &decode(&rig, 1)->sample;
    CHECK_EQUAL(sample->period, plain_attr.sample_period);
    CHECK_CHAIN(sample->user, 0xa1);
}

TEST(the_sampled_address_leads_a_callchain_that_lacks_it)
{
    for (unsigned precision = 0; precision < 2; precision++) {
        struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN,
                                       .precise_ip = precision,
                                       .sample_max_stack = 2};
        AUTO_RIG struct rig rig = rig_for(&attr, false, MACHINE_OTHER);
        begin_record(&rig.writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
        put_words(&rig.writer, 0xa0, 3, PERF_CONTEXT_USER, 0xa1, 0xa2);
        const struct sample *sample = &decode(&rig, 1)->sample;
        precision ? CHECK_CHAIN(sample->user, 0xa0, 0xa2)
                  : CHECK_CHAIN(sample->user, 0xa0, 0xa1, 0xa2);
        CHECK(sample->callchain_is_full);
    }
}

TEST(the_processors_call_stack_gives_the_callers)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK,
                                   .branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK};
    AUTO_RIG struct rig rig = rig_for(&attr, false, MACHINE_X86_64);
    begin_record(&rig.writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    put_words(&rig.writer, 0xa8, 2, 0xb8, 0xa0, 0, 0xc8, 0xb0, 0);
    const struct sample *sample = &decode(&rig, 1)->sample;
    CHECK_CHAIN(sample->user, 0xa8, 0xb8, 0xc8);
    CHECK(sample->callchain_is_branches);
}

TEST(a_followed_group_member_gets_the_growth_of_its_count)
{
    struct perf_event_attr attr = plain_attr;
    attr.sample_type |= PERF_SAMPLE_READ;
    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    AUTO_RIG struct rig rig = rig_for(&attr, false, MACHINE_OTHER);
    attr.sample_period = 0;
    record_decoder_declare(rig.decoder, &attr, (uint64_t[]){8}, 1, 1);
    record_decoder_follow_member(rig.decoder, 1);
    static const uint64_t counts[] = {30, 30, 42}, growths[] = {30, 0, 12};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        put_plain_sample(&rig.writer, 1, 0xa1);
        put_words(&rig.writer, 2, 1000 * i, PLAIN_ID, counts[i], 8);
        const struct event *events = decode(&rig, growths[i] ? 2 : 1);
        CHECK_EQUAL(events[0].counter, 0);
        CHECK(!growths[i] || (events[1].counter == 1 && events[1].sample.period == growths[i]));
    }
}

TEST(a_sample_of_an_undeclared_id_is_given_to_no_counter)
{
    AUTO_RIG struct rig rig = rig_for(&plain_attr, false, MACHINE_OTHER);
    record_decoder_declare(rig.decoder, &plain_attr, (uint64_t[]){8}, 1, 1);
    begin_record(&rig.writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    put_words(&rig.writer, 9, 0xa1, 0, 1);
    decode(&rig, 0);
    CHECK_EQUAL(record_decoder_rejected(rig.decoder), 1);
}

TEST(a_mapping_carries_its_build_id_or_its_inode)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        AUTO_RIG struct rig rig = rig_for(&plain_attr, swapped, MACHINE_OTHER);
        for (int has_id = 0; has_id < 2; has_id++) {
            begin_record(&rig.writer, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | has_id << 14);
            put_pair(&rig.writer, 1, 2);
            put_words(&rig.writer, 0x1000, 0x2000, 0x3000);
            has_id ? buffer_append(&rig.writer.out, "\3\0\0\0abc", 8) : put_pair(&rig.writer, 8, 1);
            put_words(&rig.writer, 77, 0, 0);
            put_text(&rig.writer, "/bin/sh");
            end_plain_record(&rig.writer, 5);
            const struct mapping_event *mapping = &decode(&rig, 1)->mapping;
            CHECK_TEXT(mapping->path, "/bin/sh");
            CHECK(mapping->start == 0x1000 && mapping->size == 0x2000 && mapping->offset == 0x3000);
            CHECK_EQUAL(mapping->inode, has_id ? 0 : 77);
            CHECK_TEXT((const char *)mapping->build_id.bytes, has_id ? "abc" : "");
        }
    }
}

static bool fork_is_synthesized(uint16_t misc, uint64_t time)
{
    AUTO_RIG struct rig rig = rig_for(&plain_attr, false, MACHINE_OTHER);
    begin_record(&rig.writer, PERF_RECORD_FORK, misc);
    put_pair(&rig.writer, 10, 20);
    put_pair(&rig.writer, 11, 21);
    put_words(&rig.writer, time);
    end_plain_record(&rig.writer, time);
    const struct event *event = decode(&rig, 1);
    CHECK(event->pid == 10 && event->tid == 11);
    CHECK(event->fork.parent_pid == 20 && event->fork.parent_tid == 21);
    return event->fork.is_synthesized;
}

TEST(perfs_own_forks_are_told_from_the_kernels)
{
    CHECK(!fork_is_synthesized(0, 5));
    CHECK(fork_is_synthesized(PERF_RECORD_MISC_FORK_EXEC, 5));
    CHECK(fork_is_synthesized(0, 0));
}

TEST(a_loss_that_perf_sums_up_is_counted_once)
{
    AUTO_RIG struct rig rig = rig_for(&plain_attr, false, MACHINE_OTHER);
    begin_record(&rig.writer, PERF_RECORD_LOST, 0);
    put_words(&rig.writer, PLAIN_ID, 40);
    end_plain_record(&rig.writer, 5);
    CHECK_EQUAL(decode(&rig, 1)->lost, 40);
    begin_record(&rig.writer, PERF_RECORD_LOST_SAMPLES, 0);
    put_words(&rig.writer, 43);
    end_plain_record(&rig.writer, 0);
    CHECK_EQUAL(decode(&rig, 1)->lost, 3);
}

TEST(the_queue_sorts_by_time_and_then_by_arrival)
{
    enum { COUNT = 30000, DISORDER = 50 };
    AUTO_RIG struct rig rig = rig_for(&plain_attr, false, MACHINE_OTHER);
    uint64_t seed = 1;
    for (uint64_t arrival = 0; arrival < COUNT; arrival++) {
        uint64_t earliest = 1 + arrival / 10;
        if (unit_random(&seed) % 9000 == 0)
            flush(&rig, earliest);
        put_plain_sample(&rig.writer, earliest + unit_random(&seed) % DISORDER, arrival);
        push(&rig);
    }
    flush(&rig, FOREVER);
    CHECK_EQUAL(record_queue_size(rig.queue), 0);
    CHECK_EQUAL(rig.collected.events.count, COUNT);
    const struct event *event = rig.collected.events.items;
    for (size_t i = 1; i < COUNT; i++, event++)
        CHECK(event[0].time < event[1].time ||
              (event[0].time == event[1].time &&
               event[0].sample.user.addresses[0] < event[1].sample.user.addresses[0]));
}

TEST(the_queue_leaves_out_the_unused_part_of_a_stack)
{
    enum { ROOM = 60000, COUNT = 100 };
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_STACK_USER};
    AUTO_RIG struct rig rig = rig_for(&attr, false, MACHINE_X86_64);
    begin_record(&rig.writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    put_words(&rig.writer, ROOM);
    for (size_t i = 0; i < ROOM / 8; i++)
        put_words(&rig.writer, i);
    put_words(&rig.writer, 64);
    for (size_t i = 1; i < COUNT; i++)
        record_queue_push(rig.queue, rig.writer.out.bytes, rig.writer.out.size);
    CHECK(record_queue_size(rig.queue) < ROOM * COUNT / 10);
    decode(&rig, COUNT);
}
