/* What module.c offers to module_set.c. */
#pragma once

#include "symbols/elf/elf_search.h"

struct module;

/*
 * Takes over FILE, which its process knew as PATH. Looks for the debug file at once, while a live
 * process's root can still be reached. The `cache` of ROOTS must outlive the module.
 */
struct module *module_create(struct elf_file *file, const char *path,
                             const struct search_roots *roots);
void module_destroy(struct module *module);
const struct elf_file *module_file(const struct module *module);
