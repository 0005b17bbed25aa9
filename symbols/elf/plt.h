/* The stubs through which a module calls into other modules. They have no symbols. */
#pragma once

#include "symbols/elf/elf_file.h"

struct plt_stub {
    uint64_t start, size;
    const char *name;  /* of its target, as long as the file lives; or NULL, and then */
    uint64_t resolver; /* the address of the IFUNC that chooses the target */
};

typedef VECTOR(struct plt_stub) plt_stub_vector;

/* Appends the stubs of a file for x86-64 or aarch64. */
void plt_find_stubs(const struct elf_file *file, plt_stub_vector *stubs);
