#include "symbols/elf/debug_sections.h"

#include "util/cursor.h"
#include "util/text.h"

/* Returns what follows ".debug_" in the name of a section with contents; or NULL. */
static const char *debug_name(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
        return NULL;
    const char *name = elf_file_section_name(file, header);
    bool is_debug = text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_");
    return is_debug ? strchr(name, '_') + 1 : NULL;
}

/* Where variables live, macros and indexes by name: often a third of the whole. */
static bool is_needless(const char *name)
{
    return text_starts_with(name, "loc") || text_starts_with(name, "mac") ||
           text_starts_with(name, "pub");
}

bool debug_sections_exist(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".zdebug_info", &header);
}

/* The header of a compressed section, read alone: libelf would read the whole section for it. */
static uint64_t stated_size(const struct elf_file *file, const GElf_Shdr *header)
{
    Elf_Data *data =
        elf_getdata_rawchunk(file->elf, (int64_t)header->sh_offset, sizeof(Elf64_Chdr), ELF_T_BYTE);
    if (!data)
        return 0;
    struct cursor cursor = cursor_over(data->d_buf, data->d_size, elf_file_is_swapped(file));
    if (file->header.e_ident[EI_CLASS] == ELFCLASS32) {
        cursor_bytes(&cursor, offsetof(Elf32_Chdr, ch_size));
        return cursor_u32(&cursor);
    }
    cursor_bytes(&cursor, offsetof(Elf64_Chdr, ch_size));
    return cursor_u64(&cursor);
}

struct debug_sizes debug_sections_sizes(const struct elf_file *file)
{
    struct debug_sizes sizes = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = debug_name(file, section, &header);
        if (!name || is_needless(name))
            continue;
        bool is_compressed = header.sh_flags & SHF_COMPRESSED;
        uint64_t size = is_compressed ? stated_size(file, &header) : header.sh_size;
        *(is_compressed ? &sizes.inflated : &sizes.plain) += MIN(size, MAX_DWARF_BYTES + 1);
    }
    return sizes;
}

Dwarf *debug_sections_read(const struct elf_file *file)
{
    struct debug_sizes sizes = debug_sections_sizes(file);
    if (sizes.plain + sizes.inflated > MAX_DWARF_BYTES)
        return NULL;
    /* libdw reads every section that it knows at once, unless our copy of its header is blank. */
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = debug_name(file, section, &header);
        if (name && is_needless(name)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (elf_file_is_intact(file))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}
