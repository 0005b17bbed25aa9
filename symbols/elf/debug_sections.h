/* Hands libdw those DWARF sections of a file that lines, inlined calls and unwinding need. */
#pragma once

#include "symbols/elf/elf_file.h"

#include <elfutils/libdw.h>

#define MAX_DWARF_BYTES (UINT64_C(1) << 30)

bool debug_sections_exist(const struct elf_file *file);

/* How many bytes debug_sections_read would take as they are, and get by decompressing. */
struct debug_sizes {
    uint64_t plain, inflated;
};

struct debug_sizes debug_sections_sizes(const struct elf_file *file);

/*
 * Reads the sections into memory. Returns NULL if there are none, if they pass MAX_DWARF_BYTES, or
 * if the file has changed. The caller ends the result with dwarf_end, before FILE is destroyed.
 */
Dwarf *debug_sections_read(const struct elf_file *file);
