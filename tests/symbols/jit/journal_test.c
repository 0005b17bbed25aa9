#include "symbols/jit/journal.h"

#include "symbols/jit/journal_format.h"
#include "tests/unit.h"
#include "util/buffer.h"

#include <string.h>
#include <unistd.h>

struct writer {
    struct buffer out;
    bool is_big_endian;
    size_t record; /* where the last record starts */
};

static void set_number(struct writer *writer, size_t position, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        writer->out.bytes[position + (writer->is_big_endian ? size - 1 - i : i)] =
            (char)(number >> 8 * i);
}

static void put_bytes(struct writer *writer, const void *bytes, size_t size)
{
    buffer_append(&writer->out, bytes, size);
    if (writer->record && writer->out.size >= writer->record + 8)
        set_number(writer, writer->record + 4, writer->out.size - writer->record, 4);
}

static void put(struct writer *writer, uint64_t number, size_t size)
{
    put_bytes(writer, &number, size);
    set_number(writer, writer->out.size - size, number, size);
}

static void put_text(struct writer *writer, const char *text)
{
    put_bytes(writer, text, strlen(text) + 1);
}

static void put_header(struct writer *writer, bool is_ours, uint64_t flags)
{
    put(writer, JITDUMP_MAGIC, 4);
    put(writer, 1, 4);
    put(writer, is_ours ? JOURNAL_HEADER_SIZE : JITDUMP_HEADER_SIZE, 4);
    put_bytes(writer, (char[20]){0}, 20);
    put(writer, flags, 8);
    if (is_ours) {
        put_bytes(writer, JOURNAL_MARK, strlen(JOURNAL_MARK));
        put(writer, FOREVER, 8);
        put(writer, 0, 8);
    }
}

static void begin(struct writer *writer, uint32_t kind, uint64_t time)
{
    writer->record = writer->out.size;
    put(writer, kind, 4);
    put(writer, 0, 4);
    put(writer, time, 8);
}

static void put_load(struct writer *writer, uint64_t time, uint64_t id, uint64_t start,
                     const char *name)
{
    begin(writer, JITDUMP_LOAD, time);
    for (size_t i = 0; i < 5; i++)
        put(writer, (uint64_t[]){0, start, start, 4, id}[i], 8);
    put_text(writer, name);
    put_bytes(writer, "code", 4);
}

static void put_move(struct writer *writer, uint64_t time, uint64_t id, uint64_t from, uint64_t to)
{
    begin(writer, JITDUMP_MOVE, time);
    for (size_t i = 0; i < 6; i++)
        put(writer, (uint64_t[]){0, to, from, to, 4, id}[i], 8);
}

static struct code_source *open_written(struct writer *writer)
{
    struct code_source *source;
    CHECK_OK(journal_open(unit_file(writer->out.bytes, writer->out.size), &source));
    buffer_deinit(&writer->out);
    return source;
}

static const struct code_function *find(struct code_source *source, uint64_t address, uint64_t time)
{
    struct code_match match;
    return source->methods->find(source, address, time, &match) == CODE_FOUND ? match.function
                                                                              : NULL;
}

static const char *name_at(struct code_source *source, uint64_t address, uint64_t time)
{
    const struct code_function *function = find(source, address, time);
    return function ? function->name : "";
}

TEST(another_tools_loads_moves_and_lines_are_read_in_either_byte_order)
{
    for (int order = 0; order < 2; order++) {
        struct writer writer = {.is_big_endian = order};
        put_header(&writer, false, 0);
        begin(&writer, 77, 5);
        begin(&writer, JITDUMP_DEBUG_INFO, 10);
        put(&writer, 0x1000, 8);
        put(&writer, 3, 8);
        for (uint64_t i = 0; i < 3; i++) {
            put(&writer, 0x1000 + i, 8);
            put(&writer, 7 + i, 4);
            put(&writer, 0, 4);
            put_text(&writer, (const char *[]){"app.js", "\xff", "inlined.js"}[i]);
        }
        put_load(&writer, 10, 1, 0x1000, "first");
        put_move(&writer, 20, 1, 0x1000, 0x2000);
        put_load(&writer, 30, 2, 0x1000, "second");
        struct code_source *source = open_written(&writer);
        const struct code_function *first = find(source, 0x1003, 15);
        CHECK(first && first == find(source, 0x2000, 20) && !first->is_lisp);
        CHECK(memcmp(first->bytes, "code", 4) == 0);
        CHECK_TEXT(first->file, "app.js");
        CHECK_EQUAL(first->place_count, 2);
        CHECK_EQUAL(first->places[1].place.line, 8);
        CHECK_TEXT(name_at(source, 0x1000, 25), "");
        CHECK_TEXT(name_at(source, 0x1000, 30), "second");
        CHECK(!find(source, 0x1000, 30)->file);
        source->methods->destroy(source);
    }
}

TEST(times_on_another_clock_decide_nothing)
{
    for (int has_flag = 0; has_flag < 2; has_flag++) {
        struct writer writer = {0};
        uint64_t time = has_flag ? 100 : UINT64_C(1) << 60;
        put_header(&writer, false, has_flag ? JITDUMP_CYCLE_CLOCK : 0);
        put_load(&writer, time, 1, 0x1000, "first");
        put_load(&writer, time + 10, 2, 0x1002, "second");
        struct code_source *source = open_written(&writer);
        CHECK_TEXT(name_at(source, 0x1000, 1), "first");
        CHECK_TEXT(name_at(source, 0x1002, time + 20), "");
        source->methods->destroy(source);
    }
}

static void put_own_journal(struct writer *writer)
{
    put_header(writer, true, 0);
    begin(writer, JOURNAL_IMPLEMENTATION, 1);
    put_text(writer, "SBCL 1.0");
    begin(writer, JOURNAL_FILE, 1);
    put_text(writer, "/app.lisp");
    begin(writer, JOURNAL_DESCRIPTION, 10);
    for (size_t i = 0; i < 6; i++)
        put(writer, (uint32_t[]){DESCRIPTION_ROUTINE, 50, 2, 1, 50, 9}[i], 4);
    put_load(writer, 10, 0, 0x1000, "APP::F");
    begin(writer, JOURNAL_READY, 11);
    begin(writer, JOURNAL_THREAD, 12);
    put(writer, 42, 4);
    put_text(writer, "worker");
    begin(writer, JOURNAL_DOUBT, 30);
    put(writer, 20, 8);
    begin(writer, JOURNAL_FREE, 40);
    put(writer, 0, 8);
    put(writer, 1, 4);
}

TEST(our_journal_may_arrive_a_byte_at_a_time)
{
    struct writer writer = {0};
    put_own_journal(&writer);
    int descriptor = unit_file("", 0);
    struct code_source *source;
    CHECK_OK(journal_open(descriptor, &source));
    for (size_t i = 0; i < writer.out.size; i++) {
        CHECK_EQUAL(pwrite(descriptor, writer.out.bytes + i, 1, (off_t)i), 1);
        source->methods->refresh(source);
    }
    CHECK(!source->methods->refresh(source) && !source->warning);
    CHECK_TEXT(source->implementation, "SBCL 1.0");
    CHECK_EQUAL(source->started, 11);
    CHECK_TEXT(source->methods->thread_name(source, 42, 0).text, "worker");
    const struct code_function *function = find(source, 0x1000, 20);
    CHECK(function && function->is_lisp && function->is_routine);
    CHECK_TEXT(function->file, "/app.lisp");
    CHECK(function->place.toplevel == 50 && function->places[0].place.form == 9);
    CHECK_TEXT(name_at(source, 0x1000, 25), "");
    CHECK_TEXT(name_at(source, 0x1000, 35), "APP::F");
    CHECK_TEXT(name_at(source, 0x1000, 40), "");
    source->methods->destroy(source);
    buffer_deinit(&writer.out);
}

TEST(samples_wait_for_a_running_agent_and_not_for_a_stopped_one)
{
    for (int is_stopped = 0; is_stopped < 2; is_stopped++) {
        struct writer writer = {0};
        put_own_journal(&writer);
        set_number(&writer, JOURNAL_TRUST_POSITION, 32, 8);
        set_number(&writer, JOURNAL_TRUST_POSITION + 8, is_stopped, 8);
        struct code_source *source = open_written(&writer);
        CHECK_EQUAL(source->methods->horizon(source), is_stopped ? FOREVER : 32);
        CHECK_TEXT(name_at(source, 0x1000, 32), "APP::F");
        CHECK_TEXT(name_at(source, 0x1000, 33), "");
        source->methods->destroy(source);
    }
}

static void put_long_header(struct writer *writer)
{
    put_header(writer, true, 0);
    put_bytes(writer, (char[JOURNAL_FAILURE_SIZE + JOURNAL_PROGRESS_SIZE]){0},
              JOURNAL_FAILURE_SIZE + JOURNAL_PROGRESS_SIZE);
    set_number(writer, 8, writer->out.size, 4);
}

enum { RING_SIZE = 100, RING_START = JOURNAL_PROGRESS_POSITION + JOURNAL_PROGRESS_SIZE + 16 };

/* The thread starts at TID seconds. */
static void put_in_ring(int file, uint64_t *written, uint32_t tid)
{
    struct writer writer = {0};
    put(&writer, 0, 1);
    begin(&writer, JOURNAL_THREAD, tid * SECOND);
    put(&writer, tid, 4);
    put_text(&writer, "worker");
    for (size_t i = 1; i < writer.out.size; i++)
        CHECK(pwrite(file, writer.out.bytes + i, 1, RING_START + (*written)++ % RING_SIZE) == 1);
    CHECK(pwrite(file, written, 8, JOURNAL_PROGRESS_POSITION) == 8);
    buffer_deinit(&writer.out);
}

TEST(the_ring_of_threads_is_read_around_its_end_unless_it_has_overtaken_us)
{
    struct writer writer = {0};
    put_long_header(&writer);
    begin(&writer, JOURNAL_RING, 1);
    put_bytes(&writer, (char[RING_SIZE]){0}, RING_SIZE);
    int file = unit_file(writer.out.bytes, writer.out.size);
    buffer_deinit(&writer.out);
    struct code_source *source;
    CHECK_OK(journal_open(file, &source));
    uint64_t written = 0;
    for (int32_t tid = 1; tid <= 20; tid++) {
        put_in_ring(file, &written, (uint32_t)tid);
        if (tid > 10 && tid < 15)
            continue;
        source->methods->refresh(source);
        const char *name = source->methods->thread_name(source, tid, (uint64_t)tid * SECOND).text;
        CHECK_TEXT(name ?: "none", tid == 15 ? "none" : "worker");
    }
    CHECK(!source->methods->thread_name(source, 1, 13 * SECOND).text);
    source->methods->destroy(source);
}

TEST(code_that_an_older_agent_pinned_is_in_no_later_doubt)
{
    struct writer writer = {0};
    put_header(&writer, true, 0);
    put_load(&writer, 10, 0, 0x1000, "pinned");
    put_load(&writer, 10, 1, 0x2000, "movable");
    begin(&writer, JOURNAL_PIN, 15);
    put(&writer, 0, 8);
    put(&writer, 1, 4);
    begin(&writer, JOURNAL_DOUBT, 30);
    put(&writer, 20, 8);
    struct code_source *source = open_written(&writer);
    CHECK_TEXT(name_at(source, 0x1000, 25), "pinned");
    CHECK_TEXT(name_at(source, 0x2000, 25), "");
    source->methods->destroy(source);
}

TEST(damage_keeps_what_came_before_and_trusts_nothing_after)
{
    struct writer writer = {0};
    put_header(&writer, false, 0);
    put_load(&writer, 10, 1, 0x1000, "first");
    put_load(&writer, 20, 2, 0x2000, "second");
    begin(&writer, JITDUMP_MOVE, 30);
    struct code_source *source = open_written(&writer);
    CHECK(source->warning && strstr(source->warning, "damaged at byte 173"));
    CHECK_TEXT(name_at(source, 0x1000, 15), "first");
    CHECK_TEXT(name_at(source, 0x1000, 35), "");
    source->methods->destroy(source);
}

TEST(other_files_are_refused)
{
    struct code_source *source;
    CHECK_FAILS(journal_open(unit_file("1000 10 name\n", 13), &source), "not a jitdump");
    struct writer writer = {0};
    put_header(&writer, false, 0);
    set_number(&writer, 4, 9, 4);
    CHECK_FAILS(journal_open(unit_file(writer.out.bytes, writer.out.size), &source), "version 9");
    buffer_deinit(&writer.out);
}

TEST(a_childs_journal_tells_where_inherited_code_may_still_be)
{
    struct writer writer = {0};
    put_header(&writer, true, 0);
    begin(&writer, JOURNAL_INHERITANCE, 10);
    put(&writer, 77, 4);
    put(&writer, 5, 8);
    begin(&writer, JOURNAL_VACANCY, 20);
    put(&writer, 0x1000, 8);
    put(&writer, 0x100, 8);
    begin(&writer, JOURNAL_DOUBT, 40);
    put(&writer, 30, 8);
    struct code_source *source = open_written(&writer);
    CHECK(source->parent_key == 77 && source->parent_time == 5);
    struct code_match match;
    CHECK_EQUAL(source->methods->find(source, 0x1010, 15, &match), CODE_NONE);
    CHECK(match.until == 20 && !match.is_adrift);
    CHECK_EQUAL(source->methods->find(source, 0x1010, 20, &match), CODE_UNCERTAIN);
    CHECK_EQUAL(source->methods->find(source, 0x1010, ANY_TIME, &match), CODE_UNCERTAIN);
    CHECK_EQUAL(source->methods->find(source, 0x2000, 35, &match), CODE_NONE);
    CHECK(match.until == 40 && match.is_adrift);
    source->methods->destroy(source);
}
