/* The functions of one module, by address. A zeroed table is empty. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/elf/native_location.h"
#include "util/arena.h"

struct symbol_table {
    VECTOR(struct table_symbol) symbols;
    struct arena names;
};

/* Adds what FILE's symbol tables hold. FILE must outlive TABLE. */
void symbol_table_add_file(struct symbol_table *table, const struct elf_file *file);
/* Chooses among aliases. Call it after adding and before finding. */
void symbol_table_finish(struct symbol_table *table);
/* Adds FILE's PLT stubs to a finished table, as NAME@plt, and finishes it again. */
void symbol_table_add_stubs(struct symbol_table *table, const struct elf_file *file);
/* The name lives as long as TABLE. */
bool symbol_table_find(struct symbol_table *table, uint64_t address, struct native_symbol *found);
bool symbol_table_find_named(const struct symbol_table *table, const char *name,
                             struct native_symbol *found);
/* Leaves TABLE empty and usable. */
void symbol_table_deinit(struct symbol_table *table);
