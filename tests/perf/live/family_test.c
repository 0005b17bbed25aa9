#include "perf/live/family.h"
#include "tests/unit.h"

enum { TARGET = 10, STRANGER = 20 };

static bool is_kept(struct family *family, enum event_type type, int pid, int tid)
{
    return family_follow(family, &(struct event){type, 1, pid, tid});
}

static bool is_born(struct family *family, int parent, int pid, int tid)
{
    return family_follow(family,
                         &(struct event){EVENT_FORK, 1, pid, tid, .fork = {parent, parent}});
}

static struct family founded(void)
{
    struct family family = {0};
    CHECK(is_kept(&family, EVENT_SAMPLE, TARGET, TARGET));
    return family;
}

TEST(descendants_are_kept_and_strangers_are_not)
{
    CLEANUP(family_deinit) struct family family = founded();
    CHECK(is_born(&family, TARGET, 11, 11) && is_born(&family, 11, 12, 12));
    CHECK(!is_born(&family, STRANGER, 21, 21));
    const enum event_type types[] = {EVENT_MAPPING, EVENT_NAME, EVENT_SWITCH, EVENT_THROTTLE,
                                     EVENT_EXIT};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        CHECK(is_kept(&family, types[i], 12, 12) && !is_kept(&family, types[i], 21, 21));
    CHECK(is_kept(&family, EVENT_LOST, STRANGER, STRANGER));
}

TEST(a_process_is_a_member_until_its_last_thread_ends)
{
    CLEANUP(family_deinit) struct family family = founded();
    CHECK(is_born(&family, TARGET, TARGET, 11));
    CHECK(is_kept(&family, EVENT_EXIT, TARGET, TARGET));
    CHECK(!is_kept(&family, EVENT_SWITCH, TARGET, TARGET));
    CHECK(is_kept(&family, EVENT_MAPPING, TARGET, 11));
    CHECK(is_kept(&family, EVENT_EXIT, TARGET, 11));
    CHECK(!family_has(&family, TARGET));
}

TEST(a_stranger_that_gets_a_members_number_is_no_member)
{
    CLEANUP(family_deinit) struct family family = founded();
    CHECK(is_born(&family, TARGET, 11, 11) && is_born(&family, 11, 11, 12));
    CHECK(!is_born(&family, STRANGER, 11, 11));
    CHECK(!is_kept(&family, EVENT_MAPPING, 11, 11) && !is_kept(&family, EVENT_SWITCH, 11, 11));
}

TEST(a_thread_that_execs_takes_the_number_of_its_process)
{
    CLEANUP(family_deinit) struct family family = founded();
    CHECK(is_born(&family, TARGET, TARGET, 11) && is_kept(&family, EVENT_EXIT, TARGET, TARGET));
    CHECK(family_follow(&family,
                        &(struct event){EVENT_NAME, 1, TARGET, TARGET, .name = {"new", true}}));
    CHECK(is_kept(&family, EVENT_SWITCH, TARGET, TARGET));
    CHECK(is_kept(&family, EVENT_EXIT, TARGET, TARGET));
    CHECK(!family_has(&family, TARGET));
}
