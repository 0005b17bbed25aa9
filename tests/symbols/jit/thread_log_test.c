#include "symbols/jit/thread_log.h"
#include "tests/unit.h"

#define AUTO_LOG CLEANUP(thread_log_deinit) struct thread_log

static const char *name_at(const struct thread_log *log, int32_t tid, uint64_t time)
{
    struct thread_name name = thread_log_find(log, tid, time);
    CHECK(name.until > time);
    return name.text ?: "none";
}

TEST(each_thread_that_had_an_id_has_its_own_name)
{
    AUTO_LOG log = {0};
    thread_log_add(&log, 7, "first", 10 * SECOND);
    CHECK_TEXT(name_at(&log, 7, ANY_TIME), "first");
    thread_log_add(&log, 7, "second", 20 * SECOND);
    thread_log_add(&log, 7, "", 30 * SECOND);
    CHECK_TEXT(name_at(&log, 7, 5 * SECOND), "none");
    CHECK_TEXT(name_at(&log, 7, 19 * SECOND), "first");
    CHECK_TEXT(name_at(&log, 7, 20 * SECOND - MILLISECOND), "second");
    CHECK_EQUAL(thread_log_find(&log, 7, 21 * SECOND).started, 20 * SECOND);
    CHECK_TEXT(name_at(&log, 7, 31 * SECOND), "none");
    CHECK_TEXT(name_at(&log, 7, ANY_TIME), "none");
}

TEST(no_thread_name_reaches_across_lost_records)
{
    AUTO_LOG log = {0};
    thread_log_add(&log, 7, "before", 10 * SECOND);
    thread_log_add(&log, 8, "last", 12 * SECOND);
    thread_log_note_gap(&log);
    thread_log_add(&log, 9, "after", 20 * SECOND);
    CHECK_TEXT(name_at(&log, 7, 11 * SECOND), "before");
    CHECK_TEXT(name_at(&log, 7, 15 * SECOND), "none");
    CHECK_TEXT(name_at(&log, 7, ANY_TIME), "none");
    CHECK_TEXT(name_at(&log, 9, 25 * SECOND), "after");
}

TEST(the_oldest_threads_go_when_there_are_too_many)
{
    AUTO_LOG log = {0};
    for (int32_t i = 0; i < 200000; i++)
        thread_log_add(&log, i % 30000, "worker", (uint64_t)i * MILLISECOND);
    CHECK_TEXT(name_at(&log, 7, SECOND), "none");
    CHECK_TEXT(name_at(&log, 7, 151 * SECOND), "worker");
    thread_log_forget(&log, 170 * SECOND);
    CHECK_TEXT(name_at(&log, 7, 151 * SECOND), "none");
    CHECK_TEXT(name_at(&log, 7, 181 * SECOND), "worker");
}
