#include "tests/unit.h"
#include "util/string_set.h"

TEST(word_map_agrees_with_an_array)
{
    enum { KEYS = 300 };
    uint64_t model[KEYS] = {0};
    CLEANUP(word_map_deinit) struct word_map map = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = unit_random(&seed) % KEYS;
        model[key] = unit_random(&seed) % 2 ? step : 0;
        if (model[key])
            word_map_put(&map, key)->number = step;
        else
            word_map_remove(&map, key);
        key = unit_random(&seed) % KEYS;
        const union word *value = word_map_find(&map, key);
        CHECK_EQUAL(value ? value->number : 0, model[key]);
    }
}

TEST(equal_text_is_interned_once)
{
    CLEANUP(string_set_deinit) struct string_set set = {0};
    const char *first = string_set_intern(&set, "CAR");
    CHECK_EQUAL(string_set_index(&set, "CARS", 4), 1);
    CHECK_EQUAL(string_set_index(&set, "CARS", 3), 0);
    CHECK(string_set_intern(&set, "CAR") == first);
}
