#include "symbols/sbcl/collector.h"

#include "symbols/sbcl/generations.h"
#include "symbols/sbcl/objects.h"
#include "util/cursor.h"

bool collector_read_generations(const struct lisp_runtime *runtime,
                                struct generation_state *generations, size_t count)
{
    uint8_t records[PSEUDO_STATIC_GENERATION + 1][GENERATION_RECORD_BYTES];
    if (!runtime_copy(runtime, runtime->variables[VARIABLE_GENERATIONS].address, records,
                      count * sizeof *records))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct cursor bytes = cursor_over(records[i] + GENERATION_ALLOCATED_OFFSET, 8, false);
        struct cursor times = cursor_over(records[i] + GENERATION_COLLECTIONS_OFFSET, 4, false);
        generations[i] = (struct generation_state){cursor_u64(&bytes), cursor_u32(&times)};
    }
    return true;
}

static bool read_generations(const struct lisp_runtime *runtime, struct generations *state)
{
    if (!collector_read_generations(runtime, state->generations, PSEUDO_STATIC_GENERATION))
        return false;
    state->young_bytes = state->generations[0].bytes;
    state->generations[0].bytes = 0;
    return true;
}

bool collector_read_counter(const struct sbcl_image *image, enum known_symbol known,
                            uint64_t *number)
{
    lisp_object symbol = image->symbols[known], value = 1;
    uint64_t address = object_address(symbol) + SYMBOL_VALUE_WORD * WORD_BYTES;
    bool was_read = symbol && runtime_copy(&image->base.runtime, address, &value, sizeof value);
    *number = value / 2;
    return was_read && is_fixnum(value);
}

static uint32_t read_next_serial(const struct sbcl_image *image)
{
    uint64_t serial;
    bool is_known =
        image->layout.serial_shift && collector_read_counter(image, SYMBOL_CODE_SERIAL, &serial);
    return is_known && serial <= UINT32_MAX ? serial : 0;
}

/* Lisp adds up what each collection has freed, and how long it took. */
static uint64_t read_tally(const struct sbcl_image *image)
{
    uint64_t freed, time;
    if (sbcl_has(image, VARIABLE_COLLECTION_COUNT))
        return TALLY_NEEDLESS;
    if (!collector_read_counter(image, SYMBOL_BYTES_FREED, &freed) ||
        !collector_read_counter(image, SYMBOL_COLLECTOR_TIME, &time))
        return TALLY_UNKNOWN;
    return hash_pair(freed, time) | 2;
}

static bool read_once(const struct sbcl_image *image, struct collector_state *state)
{
    uint64_t count, flag;
    if (runtime_read(&image->base.runtime, VARIABLE_COLLECTION_COUNT, &count) !=
            sbcl_has(image, VARIABLE_COLLECTION_COUNT) ||
        !runtime_read(&image->base.runtime, VARIABLE_IS_COLLECTING, &flag))
        return false;
    *state = (struct collector_state){.count = (uint32_t)count, .is_collecting = flag};
    return flag || read_generations(&image->base.runtime, DETAIL(state));
}

/* Saving moves the core's code. It starts by emptying the core's generation. */
static bool is_saving(const struct sbcl_image *image)
{
    const struct lisp_runtime *runtime = &image->base.runtime;
    uint64_t value;
    if (sbcl_has(image, VARIABLE_IS_SAVING))
        return !runtime_read(runtime, VARIABLE_IS_SAVING, &value) || value;
    uint64_t address = runtime->variables[VARIABLE_GENERATIONS].address +
                       PSEUDO_STATIC_GENERATION * GENERATION_RECORD_BYTES +
                       GENERATION_ALLOCATED_OFFSET;
    bool is_loaded = image->layout.page_use_unit;
    return is_loaded && !(runtime_copy(runtime, address, &value, sizeof value) && value);
}

/* Reads the rest on both sides of the serial, to see that all is of one instant. */
enum observation collector_observe(struct lisp_image *base, struct collector_state *state)
{
    const struct sbcl_image *image = as_sbcl(base);
    struct collector_state again;
    uint64_t tally = read_tally(image);
    if (!read_once(image, state))
        return OBSERVED_END;
    state->next_serial = read_next_serial(image);
    if (!read_once(image, &again) || is_saving(image) || !runtime_is_alive(&base->runtime))
        return OBSERVED_END;
    DETAIL(state)->tally = tally;
    bool is_steady = state->count == again.count && state->is_collecting == again.is_collecting &&
                     tally == read_tally(image) &&
                     memcmp(DETAIL(state)->generations, DETAIL(&again)->generations,
                            sizeof DETAIL(state)->generations) == 0;
    return is_steady ? OBSERVED : OBSERVED_NOTHING;
}
