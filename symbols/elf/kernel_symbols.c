#include "symbols/elf/kernel_symbols.h"

#include "util/clock.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/search.h"
#include "util/vector.h"

#include <elf.h>

enum { MAX_NAMES = 256 << 20, MAX_NOTES = 1 << 20, READ_SIZE = 64 << 10, PAGE = 4096 };

struct symbol {
    uint64_t address;
    uint32_t name; /* its position in `names`, which follows the order of the listing */
    bool is_function;
    bool is_in_module;
    bool is_transient; /* a BPF program or trampoline, which may have been replaced since */
};

struct kernel_symbols {
    VECTOR(struct symbol) table; /* by address, and then in the order of the listing */
    struct buffer names;
    bool needs_sorting; /* the kernel lists its own symbols in order, but not those of modules */
    uint64_t shift;     /* from recorded addresses to the table's */
    bool is_live, is_same_boot;
};

static const char *name_of(const struct kernel_symbols *symbols, const struct symbol *symbol)
{
    return (const char *)symbols->names.bytes + symbol->name;
}

/* A line is "ADDRESS TYPE NAME", and perhaps a tab and "[MODULE]". TYPE is as nm prints it. */
static void parse_line(struct kernel_symbols *symbols, const char *line, const char *end)
{
    struct symbol symbol = {.name = (uint32_t)symbols->names.size};
    for (; line < end && *line != ' '; line++)
        symbol.address = symbol.address << 4 | (uint64_t)((*line & 15) + (*line > '9' ? 9 : 0));
    if (!symbol.address || end - line < 4 || symbols->names.size > MAX_NAMES)
        return;
    const char *tab = memchr(line, '\t', end - line);
    if (tab && tab < line + 3)
        return;
    buffer_append(&symbols->names, line + 3, (size_t)((tab ? tab : end) - (line + 3)));
    buffer_append(&symbols->names, "", 1);
    const char *name = name_of(symbols, &symbol);
    symbol.is_function =
        strchr("tTwW", line[1]) && strcmp(name, "_etext") != 0 && strcmp(name, "_einittext") != 0;
    symbol.is_in_module = tab;
    symbol.is_transient = tab && (!strncmp(tab, "\t[bpf]", 6) || !strncmp(tab, "\t[__builtin", 11));
    if (symbols->table.count && symbol.address < vector_last(&symbols->table)->address)
        symbols->needs_sorting = true;
    vector_push(&symbols->table, symbol);
}

static int compare_symbols(const void *first, const void *second)
{
    const struct symbol *one = first, *other = second;
    return one->address != other->address ? COMPARE(one->address, other->address)
                                          : COMPARE(one->name, other->name);
}

static bool align_with_recording(struct kernel_symbols *symbols,
                                 const struct kernel_identity *running,
                                 const struct kernel_identity *recorded)
{
    vector_each (symbol, &symbols->table) {
        if (symbol->is_in_module || strcmp(name_of(symbols, symbol), recorded->anchor) != 0)
            continue;
        symbols->shift = symbol->address - recorded->anchor_address;
        symbols->is_same_boot = !symbols->shift && recorded->time >= running->time;
        return symbols->is_same_boot || (recorded->build_id.size && running->build_id.size);
    }
    return false;
}

static bool may_be_same(const struct kernel_identity *running,
                        const struct kernel_identity *recorded)
{
    size_t size = MIN(running->build_id.size, recorded->build_id.size);
    return recorded->anchor && recorded->anchor_address &&
           !memcmp(running->build_id.bytes, recorded->build_id.bytes, size);
}

struct kernel_symbols *kernel_symbols_parse(FILE *listing, const struct kernel_identity *running,
                                            const struct kernel_identity *recorded)
{
    if (recorded && !may_be_same(running, recorded))
        return NULL;
    struct kernel_symbols *symbols = allocate(1, sizeof *symbols);
    symbols->is_live = symbols->is_same_boot = !recorded;
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    for (ssize_t size; (size = getline(&line, &room, listing)) > 0;)
        parse_line(symbols, line, line + size - 1);
    /* A part of the listing would give the last function that it has the addresses of others. */
    if (!feof(listing) || !symbols->table.count ||
        (recorded && !align_with_recording(symbols, running, recorded))) {
        kernel_symbols_destroy(symbols);
        return NULL;
    }
    if (symbols->needs_sorting)
        vector_sort(&symbols->table, compare_symbols);
    return symbols;
}

static struct build_id running_build_id(void)
{
    AUTO_BUFFER struct buffer file = {0};
    error_destroy(file_read("/sys/kernel/notes", MAX_NOTES, &file));
    struct build_id id = {0};
    for (struct cursor notes = cursor_over(file.bytes, file.size, false); notes.left;) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const char *name = cursor_bytes(&notes, (name_size + 3) & ~UINT64_C(3));
        struct cursor contents = cursor_section(&notes, (size + 3) & ~UINT64_C(3));
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            !memcmp(name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU)) {
            id.size = MIN(size, sizeof id.bytes);
            cursor_copy(&contents, id.bytes, id.size);
        }
    }
    return id;
}

struct kernel_symbols *kernel_symbols_create(const struct kernel_identity *recorded)
{
    struct kernel_identity running = {
        .build_id = running_build_id(),
        .time = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME),
    };
    FILE *listing = fopen("/proc/kallsyms", "re");
    if (!listing)
        return NULL;
    char unread[READ_SIZE]; /* by itself, stdio would ask /proc for 1 KiB at a time */
    setvbuf(listing, unread, _IOFBF, sizeof unread);
    struct kernel_symbols *symbols = kernel_symbols_parse(listing, &running, recorded);
    fclose(listing);
    return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    vector_deinit(&symbols->table);
    buffer_deinit(&symbols->names);
    free(symbols);
}

/*
 * The listing has no sizes, so a function ends at the next symbol. Where that is far away, or
 * missing, unlisted code may lie between, and only the function's own page is certain.
 */
static bool reaches(const struct symbol *symbol, const struct symbol *next, uint64_t address)
{
    enum { MAX_FUNCTION = 256 * 1024, MAX_MODULE_FUNCTION = 4 * PAGE };
    uint64_t limit = symbol->is_in_module ? MAX_MODULE_FUNCTION : MAX_FUNCTION;
    return (next && next->address - symbol->address <= limit) ||
           address / PAGE == symbol->address / PAGE;
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                                uint64_t *start)
{
    const struct symbol *table = symbols->table.items;
    address += symbols->shift;
    size_t low = COUNT_LEADING(i, symbols->table.count, table[i].address <= address);
    if (!low)
        return NULL;
    /* Among aliases perf takes the function that is listed last, since only that one gets a size.
     */
    const struct symbol *symbol = &table[low - 1];
    while (!symbol->is_function && symbol > table && symbol[-1].address == symbol->address)
        symbol--;
    if (!symbol->is_function || (symbol->is_in_module && !symbols->is_same_boot) ||
        (symbol->is_transient && !symbols->is_live) ||
        !reaches(symbol, low < symbols->table.count ? &table[low] : NULL, address))
        return NULL;
    *start = symbol->address - symbols->shift;
    return name_of(symbols, symbol);
}
