/* Made-up events and journals through the whole engine, with no kernel and no Lisp. */
#include "record/pipeline.h"

#include "analysis/reshape.h"
#include "symbols/jit/journal_format.h"
#include "tests/profile/examples.h"
#include "util/clock.h"
#include "util/file.h"

#include <unistd.h>

/* No real process has such an ID. Functions are SIZE bytes long, and one starts at each of these.
 */
enum { PID = 1 << 30, CHILD = PID + 100, WORKER = PID + 1, PERIOD = 1000, SIZE = 0x100 };
enum { A = 0x10000, B = 0x20000, C = 0x30000 };

#define START (5 * SECOND)
#define AT(milliseconds) (START + (milliseconds)*MILLISECOND)

struct rig {
    struct pipeline *pipeline;
    char *journal_path;
    int journal;
};

#define AUTO_RIG CLEANUP(rig_deinit)

static void rig_deinit(struct rig *rig)
{
    pipeline_destroy_indirect(&rig->pipeline);
    unlink(rig->journal_path);
    free(rig->journal_path);
    close(rig->journal);
}

static void give(struct rig *rig, struct event event)
{
    struct event_sink sink = pipeline_sink(rig->pipeline);
    CHECK_OK(sink.accept(sink.context, &event));
}

static void name_thread(struct rig *rig, uint64_t time, int32_t tid, const char *name)
{
    give(rig, (struct event){EVENT_NAME, time, PID, tid, .name.text = name});
}

/* A live run of one process, called "lisp", whose journal is empty so far. */
static struct rig rig_with(struct pipeline_options options)
{
    struct rig rig = {.journal_path = copy_string("/tmp/lisp-perf-test-XXXXXX")};
    rig.journal = mkstemp(rig.journal_path);
    struct {
        uint32_t magic, version, size, unused[7];
        char mark[8];
        uint64_t trusted_until, padding;
    } header = {JITDUMP_MAGIC, 1, JOURNAL_HEADER_SIZE, .trusted_until = FOREVER};
    memcpy(header.mark, JOURNAL_MARK, sizeof header.mark);
    CHECK(file_write_all(rig.journal, &header, sizeof header));
    options.symbols.machine = MACHINE_X86_64;
    options.symbols = (struct symbolizer_options){
        .is_live = true, .is_monotonic = true, .journal = rig.journal_path};
    CHECK_OK(pipeline_create(&options, &rig.pipeline));
    pipeline_add_counter(rig.pipeline, "cpu-clock", UNIT_NANOSECONDS);
    pipeline_add_counter(rig.pipeline, "page-faults", UNIT_EVENTS);
    pipeline_start_timeline(rig.pipeline, START, 0);
    name_thread(&rig, 0, PID, "lisp");
    return rig;
}

static struct rig rig_create(void)
{
    return rig_with((struct pipeline_options){0});
}

/* Appends a record of numbers and perhaps a TEXT, and lets the engine read it. */
static void journal_add(struct rig *rig, uint32_t kind, uint64_t time, const void *numbers,
                        size_t size, const char *text)
{
    size_t text_size = text ? strlen(text) + 1 : 0;
    uint32_t header[] = {kind, JITDUMP_RECORD_HEADER_SIZE + size + text_size};
    CHECK(file_write_all(rig->journal, header, sizeof header) &&
          file_write_all(rig->journal, &time, sizeof time) &&
          file_write_all(rig->journal, numbers, size) &&
          file_write_all(rig->journal, text, text_size));
    symbolizer_refresh(pipeline_symbolizer(rig->pipeline));
}

static void load(struct rig *rig, uint64_t time, uint64_t id, uint64_t start, const char *name)
{
    uint64_t numbers[] = {0, start, start, SIZE, id};
    journal_add(rig, JOURNAL_BARE_LOAD, time, numbers, sizeof numbers, name);
}

static void move(struct rig *rig, uint64_t time, uint64_t id, uint64_t from, uint64_t to)
{
    uint64_t numbers[] = {0, to, from, to, SIZE, id};
    journal_add(rig, JITDUMP_MOVE, time, numbers, sizeof numbers, NULL);
}

static void lisp_names_thread(struct rig *rig, uint32_t tid, const char *name)
{
    journal_add(rig, JOURNAL_THREAD, 1, &tid, sizeof tid, name);
}

static void map(struct rig *rig, int32_t pid, uint64_t time, uint64_t start, const char *path)
{
    give(rig, (struct event){EVENT_MAPPING, time, pid, pid,
                             .mapping = {start, SIZE, 0, path, .is_executable = true}});
}

/* A sample in the function at CALLEE, which that at CALLER called unless it is 0. */
static struct event sample_of(uint64_t time, int32_t pid, int32_t tid, uint64_t caller,
                              uint64_t callee)
{
    static uint64_t chain[2];
    chain[0] = callee + 0x10;
    chain[1] = caller + 0x20;
    return (struct event){EVENT_SAMPLE, time, pid, tid,
                          .sample = {PERIOD, .user = {chain, caller ? 2 : 1}}};
}

static void sample(struct rig *rig, uint64_t time, int32_t tid, uint64_t address)
{
    give(rig, sample_of(time, PID, tid, 0, address));
}

static void check_stacks(struct rig *rig, const char *folded)
{
    example_check(pipeline_take_profile(rig->pipeline), folded);
}

static void check_by_thread(struct rig *rig, const char *folded)
{
    AUTO_PROFILE struct profile *profile = pipeline_take_profile(rig->pipeline);
    example_check_sound(profile);
    example_check(reshape_by(profile, "thread"), folded);
}

TEST(a_sample_is_of_the_file_that_was_mapped_at_its_time)
{
    AUTO_RIG struct rig rig = rig_create();
    sample(&rig, AT(1), PID, A);
    map(&rig, PID, AT(2), A, "/absent/libone.so");
    map(&rig, PID, AT(2), B, "/absent/main");
    for (int i = 0; i < 3; i++)
        give(&rig, sample_of(AT(3), PID, PID, B, A));
    map(&rig, PID, AT(4), A, "/absent/libtwo.so");
    for (int i = 0; i < 2; i++)
        give(&rig, sample_of(AT(5), PID, PID, B, A));
    check_stacks(&rig, "[main];[libone.so] 3\n[main];[libtwo.so] 2\n[unknown] 1\n");
}

TEST(a_child_has_its_parent_s_mappings_until_it_execs)
{
    AUTO_RIG struct rig rig = rig_create();
    map(&rig, PID, AT(1), A, "/absent/parent");
    give(&rig, (struct event){EVENT_FORK, AT(2), CHILD, CHILD, .fork = {PID, PID}});
    map(&rig, PID, AT(3), B, "/absent/later");
    give(&rig, sample_of(AT(4), CHILD, CHILD, B, A));
    give(&rig, (struct event){EVENT_NAME, AT(5), CHILD, CHILD, .name = {"tool", true}});
    map(&rig, CHILD, AT(6), C, "/absent/tool");
    give(&rig, sample_of(AT(7), CHILD, CHILD, C, A));
    give(&rig, sample_of(AT(8), PID, PID, B, A));
    check_by_thread(&rig, "[thread lisp];[later];[parent] 1\n[thread lisp];[unknown];[parent] 1\n"
                          "[thread tool];[tool];[unknown] 1\n");
}

TEST(moved_code_keeps_its_name_and_its_old_place_gets_another)
{
    AUTO_RIG struct rig rig = rig_create();
    load(&rig, AT(1), 1, A, "APP::MOVER");
    move(&rig, AT(10), 1, A, B);
    load(&rig, AT(20), 2, A, "APP::HEIR");
    sample(&rig, AT(5), PID, A);
    give(&rig, sample_of(AT(6), PID, PID, A, B));
    give(&rig, sample_of(AT(15), PID, PID, B, A));
    give(&rig, sample_of(AT(25), PID, PID, B, A));
    check_stacks(&rig, "APP::MOVER 1\nAPP::MOVER;[unknown] 2\nAPP::MOVER;APP::HEIR 1\n");
}

TEST(a_late_journal_entry_names_the_samples_from_its_time_on)
{
    AUTO_RIG struct rig rig = rig_create();
    load(&rig, AT(1), 1, A, "APP::OLD");
    give(&rig, sample_of(AT(2), PID, PID, A, B));
    load(&rig, AT(10), 2, B, "SB-KERNEL::SUB-GC");
    give(&rig, sample_of(AT(9), PID, PID, A, B));
    give(&rig, sample_of(AT(11), PID, PID, A, B));
    struct profile *profile = pipeline_take_profile(rig.pipeline);
    CHECK_EQUAL(vector_last(&profile->functions)->kind, FUNCTION_GC);
    example_check(profile, "APP::OLD;[unknown] 2\nAPP::OLD;SB-KERNEL::SUB-GC 1\n");
}

TEST(samples_before_the_agent_has_started_are_left_out)
{
    AUTO_RIG struct rig rig = rig_with((struct pipeline_options){.launched_pid = PID});
    load(&rig, AT(1), 1, A, "APP::WORK");
    sample(&rig, AT(2), PID, A);
    journal_add(&rig, JOURNAL_IMPLEMENTATION, AT(50), NULL, 0, "SBCL 0.0");
    journal_add(&rig, JOURNAL_READY, AT(100), NULL, 0, NULL);
    sample(&rig, AT(99), PID, A);
    sample(&rig, AT(107), PID, A);
    struct profile *profile = pipeline_take_profile(rig.pipeline);
    CHECK_EQUAL(profile->tallies.items[0].bucket * profile->bucket_width, 7 * MILLISECOND);
    example_check(profile, "APP::WORK 1\n");
}

TEST(lost_samples_are_counted_and_weigh_as_their_event_s_others)
{
    AUTO_RIG struct rig rig = rig_with((struct pipeline_options){.keeps_all_counters = true});
    struct event fault = sample_of(AT(1), PID, PID, 0, A);
    fault.counter = 1;
    fault.sample.period = 1;
    give(&rig, fault);
    give(&rig, (struct event){EVENT_LOST, AT(1), PID, PID, .lost = 2}); /* before any sample */
    sample(&rig, AT(1), PID, A);
    give(&rig, (struct event){EVENT_LOST, AT(2), PID, PID, .lost = 1});
    give(&rig, (struct event){EVENT_THROTTLE, AT(3), PID, PID});
    struct profile *profile = pipeline_take_profile(rig.pipeline);
    const struct profile_event *event = &profile->events.items[0];
    CHECK(event->samples == 1 && event->lost == 3 && event->throttled == 1);
    CHECK_EQUAL(profile_total(profile).weight, 4 * PERIOD);
    example_check(profile, "[lost] 3\n[unknown] 1\n");
}

TEST(lost_samples_count_towards_the_limit)
{
    AUTO_RIG struct rig rig = rig_with((struct pipeline_options){.max_samples = 5});
    give(&rig, (struct event){EVENT_LOST, AT(1), PID, PID, .lost = 2});
    sample(&rig, AT(2), PID, A);
    give(&rig, (struct event){EVENT_LOST, AT(3), PID, PID, .lost = 30});
    sample(&rig, AT(4), PID, A);
    CHECK_EQUAL(pipeline_progress(rig.pipeline).samples, 5);
    struct profile *profile = pipeline_take_profile(rig.pipeline);
    CHECK(profile->events.items[0].samples == 1 && profile->events.items[0].lost == 4);
    example_check(profile, "[lost] 4\n[unknown] 1\n");
}

TEST(other_events_are_counted_and_are_kept_on_request)
{
    for (int keeps = 0; keeps < 2; keeps++) {
        AUTO_RIG struct rig rig =
            rig_with((struct pipeline_options){.counter = 1, .keeps_all_counters = keeps});
        load(&rig, AT(0), 1, A, "APP::COMPUTE");
        load(&rig, AT(0), 2, B, "APP::TOUCH");
        sample(&rig, AT(1), PID, A);
        struct event fault = sample_of(AT(2), PID, PID, 0, B);
        fault.counter = 1;
        give(&rig, fault);
        AUTO_PROFILE struct profile *profile = pipeline_take_profile(rig.pipeline);
        CHECK(profile->events.items[0].samples == 1 && profile->events.items[1].samples == 1);
        example_check(reshape_by(profile, "thread"), "[thread lisp];APP::TOUCH 1\n");
        profile_show_event(profile, 0);
        example_check(reshape_by(profile, "thread"), keeps ? "[thread lisp];APP::COMPUTE 1\n" : "");
    }
}

TEST(the_timeline_starts_with_the_run_or_the_period_and_not_with_the_first_sample)
{
    AUTO_RIG struct rig rig = rig_create();
    for (uint64_t start = 0; start < 2000; start += 1000) {
        sample(&rig, AT(start + 800), PID, A);
        AUTO_PROFILE struct profile *profile = pipeline_take_profile(rig.pipeline);
        CHECK_EQUAL(profile->tallies.items[0].bucket * profile->bucket_width, 800 * MILLISECOND);
        pipeline_start_timeline(rig.pipeline, AT(start + 1000), 0);
    }
}

TEST(a_lisp_name_that_comes_late_also_goes_to_the_earlier_samples)
{
    AUTO_RIG struct rig rig = rig_create();
    for (int32_t i = 0; i < 3; i++)
        sample(&rig, AT(1), WORKER + i, A);
    name_thread(&rig, AT(2), WORKER, "hunchentoot-wor");
    sample(&rig, AT(3), WORKER, A);
    lisp_names_thread(&rig, WORKER, "hunchentoot-worker-127.0.0.1:40001");
    lisp_names_thread(&rig, WORKER + 1, "hunchentoot-worker-10.1.2.3:40002");
    lisp_names_thread(&rig, WORKER + 2, "hunchentoot-worker-::1:40003");
    /* The first has another sample, the second ends, and the third is still there at the end. */
    sample(&rig, AT(50), WORKER, A);
    give(&rig, (struct event){EVENT_EXIT, AT(60), PID, WORKER + 1});
    check_by_thread(&rig, "[thread hunchentoot-worker-*:*];[unknown] 5\n");
}

TEST(a_renamed_thread_s_samples_have_the_name_of_their_time)
{
    AUTO_RIG struct rig rig = rig_create();
    load(&rig, AT(0), 1, A, "APP::PARSE");
    load(&rig, AT(0), 2, B, "APP::PRINT");
    load(&rig, AT(0), 3, C, "APP::SAVE");
    lisp_names_thread(&rig, WORKER, "parser of the orders 1");
    sample(&rig, AT(1), WORKER, A);
    name_thread(&rig, AT(2), WORKER, "parser of the o");
    sample(&rig, AT(3), WORKER, A);
    lisp_names_thread(&rig, WORKER, "printer");
    sample(&rig, AT(100), WORKER, B);
    name_thread(&rig, AT(101), WORKER, "saver");
    sample(&rig, AT(102), WORKER, C);
    lisp_names_thread(&rig, WORKER, "parser of the orders 2");
    sample(&rig, AT(200), WORKER, A);
    check_by_thread(&rig, "[thread parser of the orders *];APP::PARSE 3\n"
                          "[thread printer];APP::PRINT 1\n[thread saver];APP::SAVE 1\n");
    sample(&rig, AT(201), WORKER, A);
    check_by_thread(&rig, "[thread parser of the orders *];APP::PARSE 1\n");
}

TEST(a_thread_with_ever_new_names_does_not_make_ever_new_tallies)
{
    AUTO_RIG struct rig rig = rig_create();
    for (int i = 0; i < 5000; i++) {
        char name[] = {(char)('a' + i % 26), (char)('a' + i / 26 % 26), (char)('a' + i / 676), 0};
        name_thread(&rig, AT(1), WORKER, name);
        sample(&rig, AT(1), WORKER, A);
    }
    AUTO_PROFILE struct profile *profile = pipeline_take_profile(rig.pipeline);
    CHECK_EQUAL(profile->threads.count, 1001);
    CHECK_EQUAL(profile->tallies.count, 1001);
    CHECK_EQUAL(vector_last(&profile->tallies)->count, 4000);
}
