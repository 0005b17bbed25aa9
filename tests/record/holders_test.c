#include "profile/profile.h"
#include "record/holders.h"
#include "tests/unit.h"
#include "util/clock.h"

enum { PID = 10, OWNER = 11, LOCK = 0x1003 };

TEST(only_a_sample_that_surely_held_the_lock_is_its_holder)
{
    AUTO_FREE struct holders *holders = allocate(1, sizeof *holders);
    struct wait wait = {WAIT_LOCK, LOCK, .owner = OWNER, .owned_from = 20 * MILLISECOND,
                        .owned_to = 22 * MILLISECOND};
    holders_note(holders, &(struct moment){19 * MILLISECOND, PID, OWNER, .stack = 1});
    holders_note(holders, &(struct moment){21 * MILLISECOND, PID, OWNER + 1, .stack = 2});
    holders_note(holders, &(struct moment){21 * MILLISECOND, PID + 5, OWNER, .stack = 3});
    CHECK_EQUAL(holders_find(holders, PID, &wait), NO_INDEX);
    holders_note(holders, &(struct moment){21 * MILLISECOND, PID, OWNER, .stack = 4});
    CHECK_EQUAL(holders_find(holders, PID, &wait), 4);

    wait.owned_from = wait.owned_to = 30 * MILLISECOND;
    CHECK_EQUAL(holders_find(holders, PID, &wait), NO_INDEX);
    holders_note(holders, &(struct moment){30 * MILLISECOND - 1000, PID, OWNER, 5, {LOCK}});
    CHECK_EQUAL(holders_find(holders, PID, &wait), 5);
}
