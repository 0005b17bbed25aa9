#include "symbols/sbcl/collector.h"

#include "symbols/sbcl/objects.h"
#include "util/clock.h"
#include "util/cursor.h"

enum { ATTEMPTS = 4 };

static bool read_generations(const struct sbcl_runtime *runtime, struct collector_state *state)
{
    uint8_t records[PSEUDO_STATIC_GENERATION][GENERATION_RECORD_BYTES];
    if (!runtime->reader.read(runtime->reader.context,
                              runtime->variables[VARIABLE_GENERATIONS].address, records,
                              sizeof records))
        return false;
    for (size_t i = 0; i < PSEUDO_STATIC_GENERATION; i++) {
        struct cursor bytes = cursor_over(records[i] + GENERATION_ALLOCATED_OFFSET, 8, false);
        struct cursor count = cursor_over(records[i] + GENERATION_COLLECTIONS_OFFSET, 4, false);
        state->generations[i] =
            (struct generation_state){i ? cursor_u64(&bytes) : 0, cursor_u32(&count)};
    }
    return true;
}

static uint32_t read_next_serial(const struct sbcl_image *image)
{
    const struct memory_reader *reader = &image->runtime.reader;
    lisp_object symbol = image->symbols[SYMBOL_CODE_SERIAL], value;
    uint64_t address = object_address(symbol) + SYMBOL_VALUE_WORD * WORD_BYTES;
    bool is_known = symbol && reader->read(reader->context, address, &value, sizeof value) &&
                    is_fixnum(value) && value / 2 <= UINT32_MAX;
    return is_known ? (uint32_t)(value / 2) : 0;
}

/* Reads the count and the flag on both sides of the rest, to see that all is of one instant. */
static enum observation read_state(const struct sbcl_image *image, struct collector_state *state)
{
    const struct sbcl_runtime *runtime = &image->runtime;
    uint64_t count, flag, count_after, flag_after, is_saving;
    if (!sbcl_runtime_read(runtime, VARIABLE_COLLECTION_COUNT, &count) ||
        !sbcl_runtime_read(runtime, VARIABLE_IS_COLLECTING, &flag) ||
        !read_generations(runtime, state))
        return OBSERVED_END;
    state->count = (uint32_t)count;
    state->is_collecting = flag;
    state->next_serial = read_next_serial(image);
    if (!sbcl_runtime_read(runtime, VARIABLE_IS_COLLECTING, &flag_after) ||
        !sbcl_runtime_read(runtime, VARIABLE_COLLECTION_COUNT, &count_after) ||
        !sbcl_runtime_read(runtime, VARIABLE_IS_SAVING, &is_saving) || is_saving ||
        (runtime->is_alive && !runtime->is_alive(runtime->reader.context)))
        return OBSERVED_END;
    return count == count_after && flag == flag_after ? OBSERVED : OBSERVED_NOTHING;
}

enum observation collector_observe(const struct sbcl_image *image, struct epoch_history *history)
{
    enum observation outcome = OBSERVED_NOTHING;
    for (int i = 0; i < ATTEMPTS && outcome == OBSERVED_NOTHING; i++) {
        struct collector_state state;
        uint64_t before = clock_now();
        outcome = read_state(image, &state);
        if (outcome == OBSERVED)
            epochs_observe(history, &state, before, clock_now());
    }
    return outcome;
}
