/* Source lines and inlined calls, from DWARF. Each compilation unit is read when first needed. */
#pragma once

#include "symbols/elf/elf_search.h"
#include "symbols/elf/native_location.h"

struct debug_info;

/* Returns NULL if FILE has no DWARF that we can use. FILE must outlive the result. */
struct debug_info *debug_info_create(const struct elf_file *file, const struct search_roots *roots);
void debug_info_destroy(struct debug_info *info);

/*
 * LOCATION comes with one frame, that of the symbol around ADDRESS. Adds its source position, and
 * puts the inlined frames before it. Strings live as long as INFO.
 */
void debug_info_describe(struct debug_info *info, uint64_t address,
                         struct native_location *location);
