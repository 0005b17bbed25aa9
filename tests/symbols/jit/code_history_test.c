#include "symbols/jit/code_history.h"

#include "tests/unit.h"
#include "util/vector.h"

#include <stdio.h>

static void load(struct code_history *history, uint64_t time, uint64_t id, uint64_t start,
                 uint64_t size, enum code_permanence permanence)
{
    char name[24];
    snprintf(name, sizeof name, "%u", (unsigned)id);
    code_history_load(history, time, id, start, &(struct code_function){name, .size = size},
                      permanence);
}

static const char *owner(const struct code_history *history, uint64_t address, uint64_t time)
{
    struct code_match match;
    enum code_answer answer = code_history_find(history, address, time, &match);
    return answer == CODE_FOUND ? match.function->name : answer == CODE_NONE ? "none" : "uncertain";
}

TEST(functions_may_swap_places_in_one_collection)
{
    struct code_history *history = code_history_create();
    load(history, 10, 1, 0x1000, 16, CODE_MOVABLE);
    load(history, 10, 2, 0x2000, 16, CODE_MOVABLE);
    code_history_move(history, 20, 1, 0x2000);
    code_history_forget(history, 30);
    CHECK(code_history_move(history, 20, 2, 0x1000));
    CHECK_TEXT(owner(history, 0x1000, 30), "2");
    CHECK_TEXT(owner(history, 0x2000, 30), "1");
    code_history_destroy(history);
}

TEST(original_code_is_there_before_its_record)
{
    struct code_history *history = code_history_create();
    load(history, 10, 1, 0x1000, 16, CODE_ORIGINAL);
    load(history, 10, 2, 0x2000, 16, CODE_PINNED);
    CHECK_TEXT(owner(history, 0x1000, 5), "1");
    CHECK_TEXT(owner(history, 0x2000, 5), "none");
    code_history_destroy(history);
}

TEST(only_pinned_code_is_known_past_the_trusted_time)
{
    struct code_history *history = code_history_create();
    load(history, 10, 1, 0x1000, 16, CODE_MOVABLE);
    load(history, 10, 2, 0x2000, 16, CODE_PINNED);
    code_history_trust_until(history, 20);
    CHECK_TEXT(owner(history, 0x1000, 20), "1");
    CHECK_TEXT(owner(history, 0x1000, 21), "uncertain");
    CHECK_TEXT(owner(history, 0x1000, ANY_TIME), "uncertain");
    CHECK_TEXT(owner(history, 0x2000, 21), "2");
    code_history_destroy(history);
}

TEST(without_a_clock_an_address_with_two_owners_is_uncertain)
{
    struct code_history *history = code_history_create();
    load(history, 10, 1, 0x1000, 32, CODE_MOVABLE);
    code_history_free(history, 20, 1);
    load(history, 30, 2, 0x1010, 32, CODE_MOVABLE);
    CHECK_TEXT(owner(history, 0x1000, ANY_TIME), "1");
    CHECK_TEXT(owner(history, 0x1010, ANY_TIME), "uncertain");
    CHECK_TEXT(owner(history, 0x1020, ANY_TIME), "2");
    CHECK_TEXT(owner(history, 0x1030, ANY_TIME), "none");
    code_history_destroy(history);
}

TEST(code_may_reach_the_end_of_the_address_space)
{
    struct code_history *history = code_history_create();
    load(history, 10, 1, UINT64_MAX - 8, 100, CODE_MOVABLE);
    load(history, 20, 2, 1, UINT64_MAX, CODE_MOVABLE);
    CHECK_TEXT(owner(history, UINT64_MAX - 1, 10), "1");
    CHECK_TEXT(owner(history, UINT64_MAX - 1, 20), "2");
    CHECK_TEXT(owner(history, 0, 20), "none");
    code_history_destroy(history);
}

TEST(forgetting_keeps_memory_bounded)
{
    struct code_history *history = code_history_create();
    for (uint64_t id = 1; id <= 10000; id++) {
        load(history, id, id, id * 5000, 100, CODE_MOVABLE);
        code_history_free(history, id, id - 1);
        if (id % 100 == 0)
            code_history_forget(history, id);
        CHECK(code_history_function_count(history) <= 102);
    }
    CHECK_TEXT(owner(history, 10000 * 5000, 10000), "10000");
    code_history_destroy(history);
}

/* The model: a copy of every function's state at every time. */
enum { STEPS = 120, SPACE = 3 << 20 };

struct state {
    struct model_function {
        uint64_t start, size;
        bool is_placed, is_pinned, is_known;
    } functions[STEPS];
    bool is_in_doubt;
};

static void model_place(struct state *state, size_t id, uint64_t start)
{
    struct model_function *placed = &state->functions[id];
    for (struct model_function *other = state->functions; other < state->functions + STEPS; other++)
        if (other->start < start + placed->size && start < other->start + other->size)
            other->is_placed = false;
    *placed = (struct model_function){start, placed->size, .is_placed = true, .is_known = true};
}

static uint64_t random_address(uint64_t *seed)
{
    return unit_random(seed) % (unit_random(seed) % 4 ? 30000 : SPACE);
}

static void random_step(struct code_history *history, struct state *states, size_t time,
                        uint64_t *seed)
{
    struct state *state = &states[time];
    *state = states[time - 1];
    size_t id = unit_random(seed) % time;
    uint64_t start = random_address(seed);
    struct model_function *chosen = &state->functions[id];
    switch (unit_random(seed) % 8) {
    case 0:
    case 1:
        CHECK_EQUAL(code_history_move(history, time, id, start), chosen->is_known);
        if (chosen->is_known)
            model_place(state, id, start);
        break;
    case 2:
        code_history_free(history, time, id);
        chosen->is_placed = chosen->is_known = false;
        break;
    case 3:
        code_history_pin(history, time, id);
        chosen->is_pinned = true;
        break;
    case 4:
        code_history_doubt(history, time - MIN(time, 3), time);
        for (size_t before = time - MIN(time, 3) + 1; before < time; before++)
            states[before].is_in_doubt = true;
        break;
    default:
        state->functions[time].size =
            1 + unit_random(seed) % (unit_random(seed) % 20 ? 6000 : SPACE);
        load(history, time, time, start, state->functions[time].size, CODE_MOVABLE);
        model_place(state, time, start);
    }
}

static void check_against_model(const struct code_history *history, const struct state *states,
                                uint64_t address, size_t from)
{
    struct code_match match = {0};
    enum code_answer answer = CODE_NONE;
    for (size_t time = from; time < STEPS; time++) {
        if (time >= match.until)
            answer = code_history_find(history, address, time, &match);
        enum code_answer expected = CODE_NONE;
        for (size_t id = 0; id < STEPS; id++) {
            const struct model_function *function = &states[time].functions[id];
            if (!function->is_placed || address - function->start >= function->size)
                continue;
            expected =
                states[time].is_in_doubt && !function->is_pinned ? CODE_UNCERTAIN : CODE_FOUND;
            if (expected == CODE_FOUND && answer == CODE_FOUND) {
                CHECK_EQUAL(strtoul(match.function->name, NULL, 10), id);
                CHECK_EQUAL(match.start, function->start);
            }
        }
        CHECK_EQUAL(answer, expected);
    }
}

TEST(answers_and_their_lifetimes_agree_with_a_naive_model)
{
    for (uint64_t round = 1; round <= 60; round++) {
        uint64_t seed = round;
        struct state *states = allocate(STEPS, sizeof *states);
        struct code_history *history = code_history_create();
        for (size_t time = 1; time < STEPS; time++)
            random_step(history, states, time, &seed);
        for (size_t from = 0; from < STEPS; from += STEPS / 3) {
            code_history_forget(history, from);
            for (int i = 0; i < 20; i++)
                check_against_model(history, states, random_address(&seed), from);
        }
        code_history_destroy(history);
        free(states);
    }
}
