/* The executable mappings of one process. A zeroed address space is empty. */
#pragma once

#include "symbols/elf/module.h"
#include "util/vector.h"

struct mapping {
    uint64_t start, end, offset;
    const char *path;      /* interned by the caller; NULL for memory that is no file's */
    struct module *module; /* NULL if the file is not ELF, or cannot be had */
};

struct address_space {
    VECTOR(struct mapping) mappings; /* in order, and without overlaps */
};

/* Replaces whatever MAPPING overlaps. Returns false if that changes the meaning of no address. */
bool address_space_map(struct address_space *space, const struct mapping *mapping);
/* The result lives until the next change. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
void address_space_copy(struct address_space *to, const struct address_space *from);
void address_space_deinit(struct address_space *space);
