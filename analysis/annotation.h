/* Where in one function the samples fell: by source line, and by instruction. */
#pragma once

#include "profile/profile.h"

/* The samples at one line, or at one offset in machine code. */
struct hit {
    uint32_t place; /* the line, or the offset */
    struct amount self;
    struct amount callees; /* at an offset, that is the return address */
    uint32_t line;         /* of an offset; 0 if unknown */
    /* The function, called or inlined here, on the heaviest stack through this place. */
    uint32_t callee; /* NO_INDEX if none */
    bool callee_is_inlined;
    struct amount callee_amount;
};

struct hits {
    VECTOR(struct hit) list; /* in order of place */
    struct amount sum;       /* of self and callees */
    struct word_map index;   /* private */
};

struct code_hits {
    uint32_t code; /* NO_INDEX for the samples whose machine code is not known */
    struct hits hits;
};

/*
 * For a line, an inlined function is a callee. For an instruction it is not: the instruction is
 * what ran. A sample counts once for each place on its stack, however deep the recursion.
 */
struct annotation {
    uint32_t function;
    uint32_t first_line; /* of its text; 0 if unknown */
    struct amount self, total;
    struct hits lines;              /* line 0 stands for unknown */
    VECTOR(struct code_hits) codes; /* heaviest first */
};

void annotation_init(struct annotation *annotation, const struct profile *profile,
                     uint32_t function);
void annotation_deinit(struct annotation *annotation);

/* Returns the hit at PLACE, or NULL. */
const struct hit *hits_find(const struct hits *hits, uint32_t place);
