#include "symbols/collection_log.h"

#include "tests/unit.h"

#define CORE [GENERATIONS_READ - 1] = {1000}
#define AUTO_LOG CLEANUP(collection_log_deinit)

static const struct collector_reading first = {
    .count = 5, .pause = 100, .taken = 1000, .generations = {{10, 1}, {200, 0}, {300, 0}, CORE}};

/* Returns the only collection that leads from FIRST to the generations of AFTER. */
static struct collection one_collection(struct collector_reading after)
{
    AUTO_LOG struct collection_log log = {0};
    AUTO_VECTOR collection_vector found = {0};
    after.count = 6;
    after.pause = 130;
    after.ended = 2000;
    collection_log_note(&log, &first, &found);
    collection_log_note(&log, &after, &found);
    CHECK_EQUAL(found.count, 1);
    return found.count ? found.items[0] : (struct collection){0};
}

TEST(a_collection_has_its_time_its_generation_and_its_survivors)
{
    struct collection kept = one_collection(
        (struct collector_reading){.generations = {{7, 2}, {200, 0}, {300, 0}, CORE}});
    CHECK(kept.start == 1970 && kept.pause == 30 && kept.count == 1);
    CHECK(kept.generation == 0 && kept.survived == 7 && kept.heap == 1507);

    struct collection promoted = one_collection(
        (struct collector_reading){.generations = {{0, 0}, {220, 0}, {300, 0}, CORE}});
    CHECK(promoted.generation == 0 && promoted.survived == 20);

    struct collection older = one_collection(
        (struct collector_reading){.generations = {{0, 0}, {210, 1}, {300, 0}, CORE}});
    CHECK(older.generation == 1 && older.survived == 210);

    struct collection both =
        one_collection((struct collector_reading){.generations = {{0, 0}, {0, 0}, {450, 0}, CORE}});
    CHECK(both.generation == 1 && both.survived == 150);

    struct collection unknown = one_collection((struct collector_reading){0});
    CHECK(unknown.generation == GENERATION_UNKNOWN && !unknown.heap && unknown.pause == 30);
}

TEST(collections_between_two_readings_keep_their_number_and_total)
{
    AUTO_LOG struct collection_log log = {0};
    AUTO_VECTOR collection_vector found = {0};
    collection_log_note(&log, &first, &found);
    struct collector_reading next = first;
    next.count += 3;
    next.pause += 101;
    next.ended = 2000;
    next.first_lasted = 80;
    collection_log_note(&log, &next, &found);
    next.count += 1000000;
    next.pause += 500;
    collection_log_note(&log, &next, &found);

    CHECK_EQUAL(found.count, 4);
    CHECK(found.items[0].pause == 80 && found.items[1].pause == 10 && found.items[2].pause == 11);
    CHECK(found.items[2].start == 1989 && !found.items[2].heap);
    CHECK(found.items[3].count == 1000000 && found.items[3].pause == 500);
}

TEST(samples_tell_only_of_the_collections_after_the_last_reading)
{
    AUTO_LOG struct collection_log log = {0};
    AUTO_VECTOR collection_vector found = {0};
    collection_log_note(&log, &first, &found);
    collection_log_sight(&log, 1, 990, 10, true);
    for (uint64_t time = 1100; time < 1200; time += 10)
        collection_log_sight(&log, 1, time, 10, time != 1170);
    collection_log_end(&log, &found);

    CHECK_EQUAL(found.count, 2);
    CHECK(found.items[0].start == 1095 && found.items[0].pause == 70);
    CHECK(found.items[1].start == 1175 && found.items[1].pause == 20);
}
