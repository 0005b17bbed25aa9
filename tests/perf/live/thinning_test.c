/* A made-up reader, which takes a fixed time for each sample. */
#include "perf/live/thinning.h"
#include "tests/unit.h"
#include "util/clock.h"

struct reader {
    struct thinning thinning;
    VECTOR(uint64_t) queue;
    size_t named;
    uint64_t now, offered, counted;
};

static void reader_deinit(struct reader *reader)
{
    thinning_deinit(&reader->thinning);
    vector_deinit(&reader->queue);
}

/* For SECONDS, RATE samples come each millisecond, and one takes COST microseconds. */
static void work(struct reader *reader, unsigned seconds, unsigned rate, unsigned cost)
{
    for (unsigned step = 0; step < 100 * seconds; step++) {
        uint64_t began = reader->now += 10 * MILLISECOND;
        for (unsigned i = 0; i < 10 * rate; i++, reader->offered++)
            if (thinning_takes(&reader->thinning, began - 10 * rate + i))
                vector_push(&reader->queue, began - 10 * rate + i);
        thinning_adjust(&reader->thinning, began);
        unsigned left = 10000;
        for (; left >= cost && reader->named < reader->queue.count; left -= cost)
            reader->counted +=
                thinning_count(&reader->thinning, reader->queue.items[reader->named++]);
        reader->thinning.rest += left * UINT64_C(1000);
    }
}

TEST(a_reader_that_keeps_up_takes_every_sample)
{
    CLEANUP(reader_deinit) struct reader reader = {0};
    work(&reader, 3, 64, 10);
    CHECK_EQUAL(reader.named, reader.offered);
    CHECK_EQUAL(reader.thinning.largest, 1);
}

TEST(an_overloaded_reader_lowers_the_rate_and_keeps_the_total)
{
    CLEANUP(reader_deinit) struct reader reader = {0};
    work(&reader, 10, 64, 170);
    CHECK_EQUAL(reader.named, reader.queue.count);
    CHECK(reader.thinning.largest >= 16 && reader.thinning.largest <= 32);
    CHECK(reader.counted > reader.offered * 97 / 100 &&
          reader.counted < reader.offered * 103 / 100);
}

TEST(the_rate_comes_back_when_the_load_has_gone)
{
    CLEANUP(reader_deinit) struct reader reader = {0};
    work(&reader, 2, 64, 170);
    work(&reader, 3, 1, 170);
    reader.thinning.largest = 0;
    work(&reader, 1, 1, 170);
    CHECK_EQUAL(reader.thinning.largest, 1);
}

TEST(being_slow_with_few_samples_does_not_lower_the_rate)
{
    CLEANUP(reader_deinit) struct reader reader = {0};
    work(&reader, 2, 3, 400);
    CHECK_EQUAL(reader.queue.count, reader.offered);
}

static size_t changes_after_delay(uint64_t longest)
{
    CLEANUP(thinning_deinit)
    struct thinning thinning = {.began = SECOND, .longest = longest, .taken = 800, .named = 400};
    thinning_adjust(&thinning, SECOND + 100 * MILLISECOND);
    return thinning.strides.count;
}

TEST(one_long_delay_does_not_lower_the_rate)
{
    CHECK_EQUAL(changes_after_delay(60 * MILLISECOND), 0);
    CHECK_EQUAL(changes_after_delay(MILLISECOND), 1);
}
