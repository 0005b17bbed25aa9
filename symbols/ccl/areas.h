/* The areas of CCL's heap, and what its sliding collector proves about where code was. */
#pragma once

#include "symbols/ccl/objects.h"

enum { CCL_FIRST_UNMARKED, CCL_VARIABLES };

/* Where functions can be. */
struct ccl_area {
    uint64_t start, end;
    bool is_permanent;
};

typedef VECTOR(struct ccl_area) area_vector;

/* The dynamic area may be cut short, at an object's end, after the address REACH. */
void areas_list(struct ccl_image *image, uint64_t reach, area_vector *areas);

enum observation areas_observe(struct lisp_image *base, struct collector_state *state);

extern const struct epoch_rules ccl_epoch_rules;
