#include "analysis/spread.h"
#include "tests/unit.h"

#include <math.h>

TEST(a_slow_machine_and_one_slow_run_leave_the_change_alone)
{
    static const struct pair pairs[] = {{100, 130}, {200, 260}, {150, 195},
                                        {900, 130}, {100, 130}, {100, 130}};
    struct spread spread = spread_of(pairs, COUNT_OF(pairs), 0);
    CHECK(fabs(spread.low - 30) < 1e-6 && fabs(spread.high - 30) < 1e-6);
    CHECK(spread_of(pairs, COUNT_OF(pairs), 500).low < 0);
}

TEST(what_is_new_gone_or_absent_has_a_change)
{
    CHECK(isinf(spread_of((struct pair[]){{0, 5}, {0, 7}}, 2, 0).percent));
    CHECK(spread_of((struct pair[]){{5, 0}, {7, 0}}, 2, 0).percent == -100);
    CHECK(spread_of((struct pair[]){{0, 0}, {0, 0}}, 2, 0).high == 0);
}

TEST(the_range_holds_the_true_change_19_times_in_20)
{
    static const size_t counts[] = {2, 3, 6, 11, 30};
    uint64_t state = 1;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        int held = 0;
        for (int tries = 0; tries < 2000; tries++) {
            struct pair pairs[30];
            for (size_t run = 0; run < counts[i]; run++)
                pairs[run] = (struct pair){1000 + (double)(unit_random(&state) % 400),
                                           1.3 * (1000 + (double)(unit_random(&state) % 400))};
            struct spread spread = spread_of(pairs, counts[i], 0);
            held += spread.low <= 30 && 30 <= spread.high;
        }
        CHECK(held >= 1850 && held <= 1950);
    }
}
