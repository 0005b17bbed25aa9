/*
 * The samples on each line of each *definition*: a function with its local functions and lambdas,
 * or one method with its own. A sample counts once in each definition on its stack, at the
 * innermost line there, so a definition's lines add up to its total. Needs owners_assign.
 */
#pragma once

#include "analysis/annotation.h"

/* Returns, for each function, the outermost one of its definition. The caller frees the array. */
uint32_t *definitions_of(const struct profile *profile);

struct line_heat {
    uint32_t definition; /* as from definitions_of */
    uint32_t line;       /* 0 stands for unknown */
    struct amount self, callees;
};

typedef VECTOR(struct line_heat) heat_vector;

/* Returns the lines that have samples, in order of definition and then line. */
heat_vector heat_of(const struct profile *profile, const uint32_t *definitions);

/* Like annotation_init, for a whole DEFINITION and without its machine code. */
void annotation_init_from_heat(struct annotation *annotation, const struct profile *profile,
                               const heat_vector *heat, uint32_t definition);

/*
 * Marks the rest of each definition that MARKS, which go by function, have a part of. Then has them
 * all follow their text, as excerpts_follow does with PATH.
 */
void definitions_follow(struct profile *profile, const uint32_t *definitions, bool *marks,
                        const char *path);
