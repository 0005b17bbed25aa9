/* The running kernel's symbols, from /proc/kallsyms. */
#pragma once

#include "util/machine.h"

#include <stdio.h>

struct kernel_symbols;

/* What a recording says about the kernel that it was made on. */
struct kernel_identity {
    struct build_id build_id;
    const char *anchor;      /* a symbol, such as "_text"; or NULL */
    uint64_t anchor_address; /* where it was then, since each boot moves the kernel */
    uint64_t time;           /* of the recording, in nanoseconds since 1970; 0 if unknown */
};

/*
 * RECORDED is NULL for a live run. Returns NULL if the addresses are hidden from us, or if the
 * running kernel cannot be shown to be the recorded one. Without a build ID, the recording must be
 * from this boot. Modules are named only then, too.
 */
struct kernel_symbols *kernel_symbols_create(const struct kernel_identity *recorded);
/* The same for a kernel that has this listing, and whose `time` is that of its boot. */
struct kernel_symbols *kernel_symbols_parse(FILE *listing, const struct kernel_identity *running,
                                            const struct kernel_identity *recorded);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* Returns the function at ADDRESS, which lives as long as SYMBOLS, and sets *START; or NULL. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                                uint64_t *start);
