/*
 * SBCL adds up the CPU time of its collections in *GC-RUN-TIME*. That is less than their pauses on
 * a busy machine, so it serves only where there is nothing better. Later releases have
 * *GC-REAL-TIME* too. Earlier ones keep that sum in a static variable of the runtime, which has no
 * symbol in a stripped program: it is found by the instruction that adds to it.
 */
#include "symbols/sbcl/pauses.h"

#include "symbols/sbcl/collector.h"
#include "symbols/sbcl/generations.h"
#include "util/clock.h"
#include "util/cursor.h"

enum {
    LISP_TIME_UNIT = 1000, /* nanoseconds, in all releases that count their collections */
    LONGEST_RESTART = 2048,
    ADD_BYTES = 7,
};

/* Whether CODE starts with ADD [RIP + DISPLACEMENT], REGISTER, of 64 bits. */
static bool adds_to_variable(const uint8_t *code)
{
    return (code[0] & 0xfb) == 0x48 && code[1] == 0x01 && (code[2] & 0xc7) == 0x05;
}

/* The function that restarts the threads adds up the time to stop them, and then the pause. */
static uint64_t find_pause_sum(const struct lisp_runtime *runtime)
{
    struct runtime_variable restart = runtime->variables[VARIABLE_RESTART_FUNCTION];
    uint8_t code[LONGEST_RESTART];
    if (!restart.size || restart.size > sizeof code ||
        !runtime_copy(runtime, restart.address, code, restart.size))
        return 0;
    uint64_t address = 0, count = 0;
    for (size_t at = 0; at + ADD_BYTES <= restart.size; at++) {
        if (!adds_to_variable(code + at))
            continue;
        struct cursor displacement = cursor_over(code + at + 3, 4, false);
        address = restart.address + at + ADD_BYTES + (uint64_t)(int32_t)cursor_u32(&displacement);
        count++;
    }
    return count == 2 ? address : 0;
}

/* Sets *MARK to what the Lisp changes last, when it accounts for a collection. */
static bool read_pause(struct sbcl_image *image, uint64_t *pause, uint64_t *mark)
{
    const struct lisp_runtime *runtime = &image->base.runtime;
    if (!collector_read_counter(image, SYMBOL_COLLECTOR_TIME, mark))
        return false;
    if (!collector_read_counter(image, SYMBOL_COLLECTOR_PAUSE, pause)) {
        image->pause_sum = image->pause_sum ?: find_pause_sum(runtime);
        if (image->pause_sum && runtime_copy(runtime, image->pause_sum, mark, sizeof *mark)) {
            *pause = *mark;
            return true;
        }
        *pause = *mark;
    }
    *pause *= LISP_TIME_UNIT;
    return true;
}

/* The program has allocated since, but the next collection is due a known way past what it left. */
static void undo_allocation(const struct sbcl_image *image, struct collector_reading *reading)
{
    const struct lisp_runtime *runtime = &image->base.runtime;
    uint64_t trigger, nursery, size, older = 0;
    if (!runtime_read(runtime, VARIABLE_TRIGGER, &trigger) ||
        !runtime_read(runtime, VARIABLE_NURSERY_SIZE, &nursery) ||
        !runtime_read(runtime, VARIABLE_DYNAMIC_SIZE, &size))
        return;
    for (size_t i = 1; i < GENERATIONS_READ; i++)
        older += reading->generations[i].bytes;
    /* Where the nursery does not fit, it is due halfway to the end. */
    uint64_t young = reading->generations[0].bytes;
    uint64_t left = nursery <= size - older - young ? trigger - nursery : 2 * trigger - size;
    if (left - older <= young)
        reading->generations[0].bytes = left - older;
}

/* The count is of the collections that have ended, or it is one too many for a moment. */
static bool read_count(const struct lisp_runtime *runtime, uint64_t *count, uint64_t *is_collecting)
{
    if (!runtime_read(runtime, VARIABLE_COLLECTION_COUNT, count) ||
        !runtime_read(runtime, VARIABLE_IS_COLLECTING, is_collecting))
        return false;
    *count -= *count && *is_collecting;
    return true;
}

bool pauses_read(struct lisp_image *base, struct collector_reading *reading)
{
    struct sbcl_image *image = as_sbcl(base);
    uint64_t mark, is_collecting, count, is_still_collecting;
    if (!read_count(&base->runtime, &reading->count, &is_collecting) ||
        !read_pause(image, &reading->pause, &mark))
        return false;
    if (!is_collecting) {
        if (!collector_read_generations(&base->runtime, reading->generations, GENERATIONS_READ))
            return false;
        undo_allocation(image, reading);
    }
    /* A collection is counted just before it begins, and timed just after it ends. */
    if (!read_count(&base->runtime, &count, &is_still_collecting) || count != reading->count ||
        is_still_collecting != is_collecting || (count && mark == image->pause_mark))
        return false;
    image->pause_mark = mark;
    return true;
}
