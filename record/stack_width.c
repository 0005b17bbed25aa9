#include "record/stack_width.h"

#include "util/clock.h"
#include "util/memory.h"

#define FIRST_HOLD (100 * MILLISECOND)
#define LONGEST_HOLD (10 * SECOND)

/* Wide samples fill the rings in some 60 ms, and without priority we may wait longer for a CPU. */
enum sampling stack_width_start(struct stack_width *width, uint64_t now)
{
    width->hold = FIRST_HOLD;
    width->wide_until = width->has_priority ? now + FIRST_HOLD : 0;
    return width->has_priority ? SAMPLING_WIDE : SAMPLING_NARROW;
}

enum sampling stack_width_choose(struct stack_width *width, enum sampling current, uint64_t now,
                                 bool is_needed, bool is_pressed)
{
    if (is_needed && current == SAMPLING_NARROW)
        width->hold = MIN(2 * width->hold, LONGEST_HOLD);
    if (is_needed)
        width->wide_until = now + width->hold;
    else if (is_pressed && !width->has_priority)
        width->wide_until = 0;
    if (current == SAMPLING_OFF)
        return SAMPLING_OFF;
    return now < width->wide_until && (is_needed || !is_pressed) ? SAMPLING_WIDE : SAMPLING_NARROW;
}
