#include "symbols/elf/module.h"

#include "symbols/elf/debug_info.h"
#include "symbols/elf/debug_sections.h"
#include "symbols/elf/elf_memory.h"
#include "symbols/elf/module_private.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/elf/unwind_table.h"
#include "util/hash.h"
#include "util/source_text.h"

/* About 5 ms of work. */
enum { CHEAP_INFLATED_SIZE = 512 << 10 };
enum { CODE_STRETCH = 256 << 10 };

struct module {
    struct elf_file *file;
    struct elf_file *debug_file;     /* or NULL */
    struct elf_file *packed_symbols; /* or NULL */
    struct debug_sizes debug_sizes;
    struct search_roots roots;
    bool has_read_symbols, has_read_debug_info;
    struct symbol_table symbols;
    struct symbol_table earlier_symbols; /* from before a download; their names may be in use */
    struct debug_info *debug_info;
    struct unwind_table *unwind_table;
    struct word_map code; /* from an address to the Elf_Data that was last read there */
};

static const struct elf_file *file_with_detail(const struct module *module)
{
    return module->debug_file ? module->debug_file : module->file;
}

struct module *module_create(struct elf_file *file, const char *path,
                             const struct search_roots *roots)
{
    struct module *module = allocate(1, sizeof *module);
    module->file = file;
    module->roots = (struct search_roots){copy_string(roots->root), roots->cache};
    if (!debug_sections_exist(file))
        module->debug_file = elf_search_debug(file, path, roots);
    module->debug_sizes = debug_sections_sizes(file_with_detail(module));
    return module;
}

void module_destroy(struct module *module)
{
    word_map_deinit(&module->code);
    unwind_table_destroy(module->unwind_table);
    debug_info_destroy(module->debug_info);
    symbol_table_deinit(&module->symbols);
    symbol_table_deinit(&module->earlier_symbols);
    elf_file_destroy(module->packed_symbols);
    elf_file_destroy(module->debug_file);
    elf_file_destroy(module->file);
    free((char *)module->roots.root);
    free(module);
}

void module_download(struct module *module, struct debug_server *server)
{
    if (module->roots.server)
        return;
    module->roots.server = server;
    if (module->debug_file || debug_sections_exist(module->file))
        return;
    module->debug_file = debug_server_find(server, &module->file->build_id);
    if (!module->debug_file)
        return;
    module->debug_sizes = debug_sections_sizes(module->debug_file);
    module->earlier_symbols = module->symbols;
    module->symbols = (struct symbol_table){0};
    module->has_read_symbols = module->has_read_debug_info = false;
}

const struct elf_file *module_file(const struct module *module)
{
    return module->file;
}

uint64_t module_date(const struct module *module)
{
    return source_text_date(&module->file->status);
}

enum machine module_machine(const struct module *module)
{
    const GElf_Ehdr *header = &module->file->header;
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return MACHINE_OTHER;
    if (header->e_machine == EM_X86_64)
        return MACHINE_X86_64;
    return header->e_machine == EM_AARCH64 ? MACHINE_AARCH64 : MACHINE_OTHER;
}

bool module_address(const struct module *module, uint64_t file_offset, uint64_t *address)
{
    vector_each (segment, &module->file->segments) {
        if (segment->p_type == PT_LOAD && file_offset - segment->p_offset < segment->p_filesz) {
            *address = segment->p_vaddr + (file_offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

static void read_symbols(struct module *module)
{
    struct symbol_table *table = &module->symbols;
    if (module->debug_file) {
        symbol_table_add_file(table, module->debug_file);
        if (!elf_file_is_intact(module->debug_file))
            symbol_table_deinit(table);
    } else if ((module->packed_symbols = elf_memory_of_packed_symbols(module->file))) {
        symbol_table_add_file(table, module->packed_symbols);
    }
    symbol_table_add_file(table, module->file);
    symbol_table_finish(table);
    symbol_table_add_stubs(table, module->file);
    if (!elf_file_is_intact(module->file))
        symbol_table_deinit(table);
    module->has_read_symbols = true;
}

bool module_symbol(struct module *module, uint64_t address, struct native_symbol *symbol)
{
    if (!module->has_read_symbols)
        read_symbols(module);
    return symbol_table_find(&module->symbols, address, symbol);
}

bool module_symbol_named(struct module *module, const char *name, struct native_symbol *symbol)
{
    if (!module->has_read_symbols)
        read_symbols(module);
    return symbol_table_find_named(&module->symbols, name, symbol);
}

/* The executable's variables come after two words of the C library's. */
uint64_t module_thread_variable(const struct module *module, const char *name)
{
    uint64_t start = 0;
    bool is_executable = false;
    vector_each (segment, &module->file->segments) {
        is_executable |= segment->p_type == PT_INTERP;
        if (segment->p_type == PT_TLS)
            start = MAX(segment->p_align, 2 * sizeof(uint64_t));
    }
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = elf_file_section(module->file, ".dynsym", &header);
    Elf_Data *symbols = section && start && is_executable ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_TLS && symbol.st_shndx != SHN_UNDEF &&
            !strcmp(elf_strptr(module->file->elf, header.sh_link, symbol.st_name) ?: "", name))
            return start + symbol.st_value;
    return 0;
}

bool module_detail_is_costly(const struct module *module)
{
    return !module->has_read_debug_info && module->debug_sizes.inflated > CHEAP_INFLATED_SIZE;
}

uint64_t module_detail_size(const struct module *module)
{
    return module->debug_sizes.plain + module->debug_sizes.inflated;
}

bool module_locate(struct module *module, uint64_t address, struct native_location *location)
{
    struct native_symbol symbol;
    if (!module_symbol(module, address, &symbol))
        return false;
    location->start = symbol.start;
    location->size = symbol.size;
    location->count = 1;
    location->frames[0] = (struct native_frame){.name = symbol.name};
    if (!module->has_read_debug_info) {
        if (debug_sections_exist(file_with_detail(module)))
            module->debug_info = debug_info_create(file_with_detail(module), &module->roots);
        module->has_read_debug_info = true;
    }
    if (module->debug_info)
        debug_info_describe(module->debug_info, address, location);
    return true;
}

const uint8_t *module_code(struct module *module, uint64_t address, uint64_t size)
{
    Elf_Data *data = word_map_pointer(&module->code, address);
    if (!data || data->d_size < size) {
        data = elf_file_loaded(module->file, address, size, ELF_T_BYTE);
        if (!data || !elf_file_is_intact(module->file))
            return NULL;
        word_map_put(&module->code, address)->pointer = data;
    }
    return data->d_buf;
}

const uint8_t *module_code_near(struct module *module, uint64_t address, uint64_t *start,
                                uint64_t *size)
{
    vector_each (segment, &module->file->segments) {
        uint64_t into = address - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || into >= segment->p_filesz)
            continue;
        /* The stretch that holds ADDRESS, and one on each side. */
        uint64_t from = (MAX(into / CODE_STRETCH, 1) - 1) * CODE_STRETCH;
        *start = segment->p_vaddr + from;
        *size = MIN(segment->p_filesz - from, 3 * CODE_STRETCH);
        return module_code(module, *start, *size);
    }
    return NULL;
}

const struct frame_rule *module_frame_rule(struct module *module, uint64_t address)
{
    if (!module->unwind_table) {
        if (module_machine(module) == MACHINE_OTHER)
            return NULL;
        module->unwind_table = unwind_table_create(module->file, module_machine(module));
    }
    return unwind_table_find(module->unwind_table, address);
}
