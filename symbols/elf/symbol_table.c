#include "symbols/elf/symbol_table.h"

#include "symbols/elf/demangle.h"
#include "symbols/elf/plt.h"
#include "util/cursor.h"
#include "util/hash.h"
#include "util/search.h"
#include "util/text.h"

struct table_symbol {
    uint64_t start, size;
    const char *name;
    uint32_t enclosing; /* the nearest earlier symbol that covers `start`; or NO_INDEX */
    uint8_t binding;
    bool is_unsized;  /* it states no size, so it ends with its section or at the next symbol */
    bool is_readable; /* the name has been demangled */
};

/* Symbols and their names, from sections or from the dynamic segment. */
struct raw_table {
    Elf_Data *symbols, *names;
    bool is_complete; /* it has local functions too, so a gap hides none */
};

static const char *raw_name(const struct raw_table *raw, size_t offset)
{
    struct cursor names = cursor_over(raw->names->d_buf, raw->names->d_size, false);
    cursor_bytes(&names, offset);
    return cursor_string(&names);
}

/* Returns how much of its section of code lies from SYMBOL on; or 0. */
static uint64_t room_in_section(const struct elf_file *file, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) || symbol->st_value - section.sh_addr > section.sh_size)
        return 0;
    return section.sh_addr + section.sh_size - symbol->st_value;
}

static void add_symbol(struct symbol_table *table, const struct elf_file *file,
                       const struct raw_table *raw, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    const char *name = raw_name(raw, symbol->st_name);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !name || !name[0])
        return;
    /* Labels in assembly count, except ARM's marks such as $x and the assembler's own. */
    if (!is_function && (type != STT_NOTYPE || name[0] == '$' || text_starts_with(name, ".L") ||
                         !room_in_section(file, symbol)))
        return;
    struct table_symbol entry = {
        .start = symbol->st_value,
        .size = symbol->st_size,
        .name = name,
        .binding = GELF_ST_BIND(symbol->st_info),
        .is_unsized = !symbol->st_size,
    };
    if (file->header.e_machine == EM_ARM)
        entry.start &= ~UINT64_C(1); /* the mark of Thumb code */
    if (entry.is_unsized && raw->is_complete)
        entry.size = room_in_section(file, symbol);
    if (entry.size)
        vector_push(&table->symbols, entry);
}

static void add_raw_table(struct symbol_table *table, const struct elf_file *file,
                          const struct raw_table *raw)
{
    GElf_Sym symbol;
    for (int i = 0; raw->symbols && raw->names && gelf_getsym(raw->symbols, i, &symbol); i++)
        add_symbol(table, file, raw, &symbol);
}

/* Returns the value of TAG in the dynamic segment, or 0. */
static uint64_t dynamic_value(const struct elf_file *file, int64_t tag)
{
    vector_each (segment, &file->segments) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        Elf_Data *data = elf_file_loaded(file, segment->p_vaddr, segment->p_filesz, ELF_T_DYN);
        GElf_Dyn entry;
        for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
            if (entry.d_tag == tag)
                return entry.d_un.d_val;
    }
    return 0;
}

/* The loader of glibc relocates these in place; others do not. */
static uint64_t dynamic_address(const struct elf_file *file, int64_t tag)
{
    uint64_t address = dynamic_value(file, tag);
    return address >= file->load_bias ? address - file->load_bias : address;
}

/* For a file without sections. The symbols end where the next table begins. */
static struct raw_table dynamic_table(const struct elf_file *file)
{
    static const int64_t tables[] = {DT_STRTAB,  DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERDEF,
                                     DT_VERNEED, DT_RELA, DT_REL,      DT_JMPREL};
    uint64_t start = dynamic_address(file, DT_SYMTAB), end = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        uint64_t address = dynamic_address(file, tables[i]);
        if (address > start)
            end = MIN(end, address);
    }
    return (struct raw_table){
        .symbols = start ? elf_file_loaded(file, start, end - start, ELF_T_SYM) : NULL,
        .names = elf_file_loaded(file, dynamic_address(file, DT_STRTAB),
                                 dynamic_value(file, DT_STRSZ), ELF_T_BYTE),
    };
}

void symbol_table_add_file(struct symbol_table *table, const struct elf_file *file)
{
    bool has_table = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        struct raw_table raw = {
            .symbols = elf_getdata(section, NULL),
            .names = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL),
            .is_complete = header.sh_type == SHT_SYMTAB,
        };
        add_raw_table(table, file, &raw);
        has_table = true;
    }
    if (!has_table) {
        struct raw_table raw = dynamic_table(file);
        add_raw_table(table, file, &raw);
    }
}

/* The length without a version, as in memcpy@@GLIBC_2.14. */
static size_t name_length(const char *name)
{
    return strcspn(name + 1, "@") + 1;
}

static int binding_rank(const struct table_symbol *symbol)
{
    return symbol->binding == STB_GLOBAL ? 0 : symbol->binding == STB_WEAK ? 2 : 1;
}

/* By address, and among aliases the best first, by the preferences that perf has. */
static int compare_symbols(const void *left, const void *right)
{
    const struct table_symbol *a = left, *b = right;
    return COMPARE(a->start, b->start)                            ?:
           COMPARE(a->is_unsized, b->is_unsized)                  ?:
           COMPARE(binding_rank(a), binding_rank(b))              ?:
           COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))    ?:
           COMPARE(name_length(b->name), name_length(a->name))    ?:
           strcmp(a->name, b->name);
}

/* Returns INDEX or the nearest symbol around it that covers ADDRESS; or NO_INDEX. */
static uint32_t covering(const struct table_symbol *symbols, uint32_t index, uint64_t address)
{
    while (index != NO_INDEX && address - symbols[index].start >= symbols[index].size)
        index = symbols[index].enclosing;
    return index;
}

void symbol_table_finish(struct symbol_table *table)
{
    vector_sort(&table->symbols, compare_symbols);
    struct table_symbol *symbols = table->symbols.items;
    uint32_t kept = 0;
    vector_each (symbol, &table->symbols) {
        struct table_symbol *last = kept ? &symbols[kept - 1] : NULL;
        if (last && last->start == symbol->start)
            continue;
        if (last && last->is_unsized)
            last->size = MIN(last->size, symbol->start - last->start);
        symbol->enclosing = last ? covering(symbols, kept - 1, symbol->start) : NO_INDEX;
        /* A label inside a function is no function of its own. */
        if (!symbol->is_unsized || symbol->enclosing == NO_INDEX)
            symbols[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

static const char *readable_name(struct symbol_table *table, const char *name, const char *suffix)
{
    AUTO_FREE char *plain = copy_bytes(name, name_length(name));
    AUTO_FREE char *demangled = demangle(plain);
    AUTO_FREE char *whole = format_string("%s%s", demangled ? demangled : plain, suffix);
    return arena_copy(&table->names, whole, strlen(whole));
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, struct native_symbol *found)
{
    size_t low = COUNT_LEADING(i, table->symbols.count, table->symbols.items[i].start <= address);
    uint32_t index = low ? covering(table->symbols.items, low - 1, address) : NO_INDEX;
    if (index == NO_INDEX)
        return false;
    struct table_symbol *symbol = &table->symbols.items[index];
    if (!symbol->is_readable)
        symbol->name = readable_name(table, symbol->name, "");
    symbol->is_readable = true;
    *found = (struct native_symbol){symbol->name, symbol->start, symbol->size};
    return true;
}

void symbol_table_add_stubs(struct symbol_table *table, const struct elf_file *file)
{
    AUTO_VECTOR plt_stub_vector stubs = {0};
    plt_find_stubs(file, &stubs);
    vector_each (stub, &stubs) {
        struct native_symbol resolver;
        if (!stub->name && symbol_table_find(table, stub->resolver, &resolver))
            stub->name = resolver.name;
    }
    vector_each (stub, &stubs)
        if (stub->name && stub->name[0])
            vector_push(&table->symbols, (struct table_symbol){
                                             .start = stub->start,
                                             .size = stub->size,
                                             .name = readable_name(table, stub->name, "@plt"),
                                             .is_readable = true,
                                         });
    if (stubs.count)
        symbol_table_finish(table);
}

bool symbol_table_find_named(const struct symbol_table *table, const char *name,
                             struct native_symbol *found)
{
    vector_each (symbol, &table->symbols)
        if (strcmp(symbol->name, name) == 0) {
            *found = (struct native_symbol){symbol->name, symbol->start, symbol->size};
            return true;
        }
    return false;
}

void symbol_table_deinit(struct symbol_table *table)
{
    vector_deinit(&table->symbols);
    arena_deinit(&table->names);
}
