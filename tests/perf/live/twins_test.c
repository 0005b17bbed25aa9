#include "perf/live/twins.h"
#include "tests/unit.h"
#include "util/clock.h"

#define CHEAP (MILLISECOND / 50)
#define DEAR (2 * MILLISECOND)

TEST(stalls_do_not_lengthen_the_twins_turns)
{
    struct twins twins = {.period = MILLISECOND};
    for (int turn = 0; turn < 100; turn++)
        CHECK_EQUAL(twins_usual_turn(&twins, turn % 4 ? DEAR : CHEAP), 10 * MILLISECOND);
}

TEST(turns_that_are_always_dear_grow_long)
{
    struct twins twins = {.period = MILLISECOND};
    for (int turn = 1; turn < REMEMBERED_TURNS; turn++)
        twins_usual_turn(&twins, DEAR);
    CHECK_EQUAL(twins_usual_turn(&twins, DEAR), 400 * MILLISECOND);
    CHECK_EQUAL(twins_usual_turn(&twins, CHEAP), 10 * MILLISECOND);
}
