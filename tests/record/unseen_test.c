/* Times are milliseconds, which are the periods. */
#include "record/unseen.h"
#include "tests/unit.h"
#include "util/clock.h"

static uint64_t read_at(struct unseen *unseen, uint64_t user, uint64_t system, uint64_t samples,
                        uint64_t ended)
{
    unseen->period = MILLISECOND;
    unseen->latest =
        (struct usage){(user + system) * MILLISECOND, system * MILLISECOND, {samples, ended}};
    return unseen_take_periods(unseen);
}

TEST(what_short_threads_used_is_counted_once)
{
    struct unseen unseen = {0};
    CHECK_EQUAL(read_at(&unseen, 1000, 200, 500, 2000), 700);
    CHECK_EQUAL(read_at(&unseen, 2000, 400, 1000, 4000), 700);
    CHECK_EQUAL(read_at(&unseen, 2000, 400, 1000, 4000), 0);
    CHECK_EQUAL(unseen_system_time(&unseen), 0);
    unseen_restart(&unseen);
    CHECK_EQUAL(read_at(&unseen, 3000, 400, 1500, 6000), 500);
}

TEST(more_time_in_the_kernel_than_they_can_account_for_stays_system_time)
{
    struct unseen unseen = {0};
    CHECK_EQUAL(read_at(&unseen, 1000, 5000, 950, 200), 200);
    CHECK_EQUAL(unseen_system_time(&unseen), 4850 * MILLISECOND);
}

TEST(a_few_threads_that_end_are_not_worth_a_frame)
{
    struct unseen unseen = {0};
    CHECK_EQUAL(read_at(&unseen, 1000, 500, 900, 20), 0);
    CHECK_EQUAL(read_at(&unseen, 100000, 500, 99900, 200), 0);
    CHECK_EQUAL(unseen_system_time(&unseen), 500 * MILLISECOND);
}
