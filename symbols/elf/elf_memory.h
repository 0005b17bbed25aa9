/* ELF files that exist only in memory. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/elf/module_request.h"

/* Returns the running kernel's vdso for processes of our own word size; or NULL. */
struct elf_file *elf_memory_of_vdso(void);

/*
 * Rebuilds the loaded part of a file from the live process that maps it: code, unwind tables and
 * exported symbols, but no sections. Returns NULL if the mapping is gone or cannot be read.
 */
struct elf_file *elf_memory_of_mapping(const struct module_request *request);

/* Returns the file of symbols that Fedora and others pack into FILE's .gnu_debugdata; or NULL. */
struct elf_file *elf_memory_of_packed_symbols(const struct elf_file *file);
