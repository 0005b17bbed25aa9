/* A file's .eh_frame, or failing that its .debug_frame, as rules by address. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/elf/frame_rule.h"

struct unwind_table;

/* FILE must outlive the table. */
struct unwind_table *unwind_table_create(const struct elf_file *file, enum machine machine);
void unwind_table_destroy(struct unwind_table *table);

/* Returns the rule at ADDRESS, which lives as long as TABLE; or NULL. */
const struct frame_rule *unwind_table_find(struct unwind_table *table, uint64_t address);
