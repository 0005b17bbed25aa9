/* What SBCL's generational collector proves about where code was. */
#pragma once

#include "symbols/collection_log.h"
#include "symbols/heap/epochs.h"
#include "symbols/sbcl/layout.h"

enum { TALLY_NEEDLESS, TALLY_UNKNOWN };

/* The detail of a collector_state. What is read of it is 0 during a collection. */
struct generations {
    uint64_t young_bytes; /* grows as the program runs */
    /*
     * Where the runtime does not count collections: a number that each of them changes, once it is
     * over and before the next begins; or TALLY_UNKNOWN. It is read during a collection too.
     */
    uint64_t tally;
    struct generation_state generations[PSEUDO_STATIC_GENERATION]; /* the youngest's bytes are 0 */
    /* Derived: code with a serial below promoted[G] has reached generation G. */
    uint64_t promoted[PSEUDO_STATIC_GENERATION];
};

_Static_assert(sizeof(struct generations) <= STATE_DETAIL_WORDS * sizeof(uint64_t), "it must fit");

#define DETAIL(state) ((struct generations *)(state)->detail)

extern const struct epoch_rules sbcl_epoch_rules;
