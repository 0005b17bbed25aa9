/*
 * An ELF file that may be deleted, cut short or overwritten while we hold it. It is never mapped
 * into our memory: libelf reads each section when first asked, so after reading, and before
 * trusting what was read, ask elf_file_is_intact.
 */
#pragma once

#include "util/machine.h"
#include "util/vector.h"

#include <gelf.h>
#include <sys/stat.h>

struct elf_file {
    Elf *elf;
    GElf_Ehdr header;
    struct build_id build_id;
    VECTOR(GElf_Phdr) segments;
    char *path;         /* where it was opened; NULL if it came from memory */
    int descriptor;     /* -1 if `bytes` holds all of it */
    struct stat status; /* when it was opened */
    char *bytes;
    uint64_t load_bias; /* for a file read from a process, what the loader added to its addresses */
};

#define AUTO_ELF_FILE CLEANUP(elf_file_destroy_indirect)

/* Opens a regular file. Returns NULL with errno set, to ENOEXEC if it is not ELF. */
struct elf_file *elf_file_open(const char *path);
/* Takes over BYTES, which came from malloc, even if they are not ELF and the result is NULL. */
struct elf_file *elf_file_from_bytes(char *bytes, size_t size);
/* Returns a copy that no longer depends on the file; or NULL. */
struct elf_file *elf_file_snapshot(const struct elf_file *file);
void elf_file_destroy(struct elf_file *file);
void elf_file_destroy_indirect(struct elf_file **file);

/* Whether the contents are still those that were opened. */
bool elf_file_is_intact(const struct elf_file *file);

/* Returns the section called NAME and fills HEADER; or NULL if there is none with contents. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
/* Returns the SIZE bytes that are loaded at ADDRESS, which live as long as FILE; or NULL. */
Elf_Data *elf_file_loaded(const struct elf_file *file, uint64_t address, uint64_t size,
                          Elf_Type type);
bool elf_file_is_swapped(const struct elf_file *file);

/* Longer IDs are cut to what perf records of them. */
struct build_id build_id_from(const void *bytes, size_t size);
/* Older perf pads a short ID with zeros. An unknown ID matches nothing. */
bool build_id_matches(const struct build_id *first, const struct build_id *second);

struct build_id_text {
    char text[41];
};
struct build_id_text build_id_text(const struct build_id *id);
