/* Watching the collector of a running image. */
#pragma once

#include "symbols/sbcl/image.h"

enum observation collector_observe(struct lisp_image *base, struct collector_state *state);

/* These read memory as it is now. COUNT is at most one more than PSEUDO_STATIC_GENERATION. */
bool collector_read_generations(const struct lisp_runtime *runtime,
                                struct generation_state *generations, size_t count);
/* Returns false unless the symbol's value is a fixnum. */
bool collector_read_counter(const struct sbcl_image *image, enum known_symbol known,
                            uint64_t *number);
