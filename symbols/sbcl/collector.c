#include "symbols/sbcl/collector.h"

#include "symbols/sbcl/generations.h"
#include "symbols/sbcl/objects.h"
#include "util/cursor.h"

static bool read_generations(const struct lisp_runtime *runtime, struct generations *state)
{
    uint8_t records[PSEUDO_STATIC_GENERATION][GENERATION_RECORD_BYTES];
    if (!runtime_copy(runtime, runtime->variables[VARIABLE_GENERATIONS].address, records,
                      sizeof records))
        return false;
    for (size_t i = 0; i < PSEUDO_STATIC_GENERATION; i++) {
        struct cursor bytes = cursor_over(records[i] + GENERATION_ALLOCATED_OFFSET, 8, false);
        struct cursor count = cursor_over(records[i] + GENERATION_COLLECTIONS_OFFSET, 4, false);
        state->generations[i] = (struct generation_state){cursor_u64(&bytes), cursor_u32(&count)};
    }
    state->young_bytes = state->generations[0].bytes;
    state->generations[0].bytes = 0;
    return true;
}

static uint32_t read_next_serial(const struct sbcl_image *image)
{
    lisp_object symbol = image->symbols[SYMBOL_CODE_SERIAL], value;
    uint64_t address = object_address(symbol) + SYMBOL_VALUE_WORD * WORD_BYTES;
    bool is_known = symbol && runtime_copy(&image->base.runtime, address, &value, sizeof value) &&
                    is_fixnum(value) && value / 2 <= UINT32_MAX;
    return is_known ? (uint32_t)(value / 2) : 0;
}

static bool read_once(const struct sbcl_image *image, struct collector_state *state)
{
    uint64_t count, flag;
    if (!runtime_read(&image->base.runtime, VARIABLE_COLLECTION_COUNT, &count) ||
        !runtime_read(&image->base.runtime, VARIABLE_IS_COLLECTING, &flag))
        return false;
    *state = (struct collector_state){.count = (uint32_t)count, .is_collecting = flag};
    return flag || read_generations(&image->base.runtime, DETAIL(state));
}

static bool is_running(const struct lisp_runtime *runtime)
{
    uint64_t is_saving;
    return runtime_read(runtime, VARIABLE_IS_SAVING, &is_saving) && !is_saving &&
           runtime_is_alive(runtime);
}

/* Reads the rest on both sides of the serial, to see that all is of one instant. */
enum observation collector_observe(struct lisp_image *base, struct collector_state *state)
{
    const struct sbcl_image *image = as_sbcl(base);
    struct collector_state again;
    if (!read_once(image, state))
        return OBSERVED_END;
    state->next_serial = read_next_serial(image);
    if (!read_once(image, &again) || !is_running(&image->base.runtime))
        return OBSERVED_END;
    bool is_steady = state->count == again.count && state->is_collecting == again.is_collecting &&
                     memcmp(DETAIL(state)->generations, DETAIL(&again)->generations,
                            sizeof DETAIL(state)->generations) == 0;
    return is_steady ? OBSERVED : OBSERVED_NOTHING;
}
