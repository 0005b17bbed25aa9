#include "symbols/ccl/frames.h"
#include "symbols/ccl/layout.h"
#include "symbols/ccl/reader.h"
#include "symbols/lisp.h"

const struct lisp lisp_ccl = {
    .name = "CCL",
    .roles = &ccl_roles,
    .fronts = ccl_fronts,
    .type = "Clozure Common Lisp",
    .image_address = CCL_STATIC_SPACE,
    .heap = &ccl_heap_reader,
    .prefers_heap = true,
    .landmarks = (const struct named_landmark[]){{"CCL::HOUSEKEEPING-LOOP", LANDMARK_HELPER}, {0}},
    .step = ccl_step,
    .step_in_chain = ccl_step_in_chain,
    .second_stacks[MACHINE_X86_64] = &(
        struct second_stack_layout){.bounds = TCR_VALUE_STACK, .low = AREA_LOW, .high = AREA_HIGH},
};
