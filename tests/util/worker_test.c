#include "tests/unit.h"
#include "util/buffer.h"
#include "util/clock.h"
#include "util/worker.h"

#include <semaphore.h>
#include <stdlib.h>

/* The first job rests until the worker is to finish, so the others have to queue. */
struct log {
    struct worker *worker;
    sem_t has_begun;
    struct buffer done;
};

static void run(void *context, void *job)
{
    struct log *log = context;
    sem_post(&log->has_begun);
    buffer_append_text(&log->done, worker_rest(log->worker, 1000 * SECOND) ? "?" : job);
}

static void begin(struct log *log, size_t most_jobs, size_t most_bytes)
{
    *log = (struct log){0};
    sem_init(&log->has_begun, 0, 0);
    CHECK_OK(worker_create(&(struct worker_options){most_jobs, most_bytes, run, free, log},
                           &log->worker));
    worker_give(log->worker, copy_string("a"), 0);
    sem_wait(&log->has_begun);
}

static void finish(struct log *log, const char *expected)
{
    worker_finish(log->worker);
    AUTO_FREE char *done = buffer_take(&log->done);
    CHECK_TEXT(done, expected);
}

TEST(a_full_queue_drops_its_oldest_job)
{
    struct log log;
    begin(&log, 2, 100);
    CHECK_EQUAL(worker_give(log.worker, copy_string("b"), 1), 0);
    CHECK_EQUAL(worker_give(log.worker, copy_string("c"), 1), 0);
    CHECK_EQUAL(worker_give(log.worker, copy_string("d"), 1), 1);
    finish(&log, "acd");
}

TEST(the_newest_job_is_kept_whatever_its_size)
{
    struct log log;
    begin(&log, 9, 100);
    CHECK_EQUAL(worker_give(log.worker, copy_string("b"), 50), 0);
    CHECK_EQUAL(worker_give(log.worker, copy_string("c"), 50), 0);
    CHECK_EQUAL(worker_give(log.worker, copy_string("d"), 500), 2);
    finish(&log, "ad");
}
