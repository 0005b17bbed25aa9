/* Gives names, lines and inlined calls to the locations that were sampled, once at the end. */
#pragma once

#include "record/raw_profile.h"
#include "symbols/elf/kernel_symbols.h"

struct naming_options {
    const struct location_table *locations;
    const struct kernel_symbols *kernel; /* may be NULL */
    bool has_sources;                    /* Lisp source files on this machine are the ones meant */
    bool is_slight; /* there are too few samples to be worth a wait for DWARF */
    bool is_frugal; /* memory must stay low, so files with much DWARF give only their symbols */
    struct debug_server *server; /* to wait for debug files from; or NULL */
};

/* Adds the stacks and tallies of RAW, the tables of a raw profile, to PROFILE, with the code of the
 * hottest functions. */
void naming_convert(const struct naming_options *options, const struct profile *raw,
                    struct profile *profile);
