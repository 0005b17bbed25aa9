#include "symbols/kernel_symbols.h"

#include "util/arena.h"
#include "util/clock.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/search.h"
#include "util/vector.h"

#include <elf.h>

enum { MAX_LISTING = 256 << 20, MAX_NOTES = 1 << 20, PAGE = 4096 };

struct symbol {
    uint64_t address;
    const char *name;
    uint32_t position; /* in the listing */
    char type;         /* as nm prints it */
    bool is_in_module;
    bool is_transient; /* a BPF program or trampoline, which may have been replaced since */
};

struct kernel_symbols {
    VECTOR(struct symbol) table; /* by address; of several at one address, the best is last */
    struct arena names;
    uint64_t shift; /* from recorded addresses to the table's */
    bool is_live, is_same_boot;
};

/* A line is "ADDRESS TYPE NAME", and perhaps a tab and "[MODULE]". */
static void parse_line(struct kernel_symbols *symbols, const char *line, const char *end)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || end - rest < 4)
        return;
    const char *name = rest + 3, *tab = memchr(name, '\t', end - name);
    vector_push(&symbols->table,
                (struct symbol){
                    .address = address,
                    .name = arena_copy(&symbols->names, name, (tab ? tab : end) - name),
                    .position = (uint32_t)symbols->table.count,
                    .type = rest[1],
                    .is_in_module = tab,
                    .is_transient =
                        tab && (!strncmp(tab, "\t[bpf]", 6) || !strncmp(tab, "\t[__builtin", 11)),
                });
}

static bool is_function(const struct symbol *symbol)
{
    return strchr("tTwW", symbol->type) && strcmp(symbol->name, "_etext") != 0 &&
           strcmp(symbol->name, "_einittext") != 0;
}

/* Among aliases perf takes the function that is listed last, since only that one gets a size. */
static int compare_aliases(const struct symbol *one, const struct symbol *other)
{
    int order = COMPARE(is_function(one), is_function(other));
    return order ? order : COMPARE(one->position, other->position);
}

static int compare_symbols(const void *first, const void *second)
{
    const struct symbol *one = first, *other = second;
    return one->address != other->address ? COMPARE(one->address, other->address)
                                          : compare_aliases(one, other);
}

static bool align_with_recording(struct kernel_symbols *symbols,
                                 const struct kernel_identity *running,
                                 const struct kernel_identity *recorded)
{
    vector_each (symbol, &symbols->table) {
        if (symbol->is_in_module || strcmp(symbol->name, recorded->anchor) != 0)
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

struct kernel_symbols *kernel_symbols_parse(const char *listing,
                                            const struct kernel_identity *running,
                                            const struct kernel_identity *recorded)
{
    if (recorded && !may_be_same(running, recorded))
        return NULL;
    struct kernel_symbols *symbols = allocate(1, sizeof *symbols);
    symbols->is_live = symbols->is_same_boot = !recorded;
    for (const char *end; (end = strchr(listing, '\n')); listing = end + 1)
        parse_line(symbols, listing, end);
    if (!symbols->table.count || (recorded && !align_with_recording(symbols, running, recorded))) {
        kernel_symbols_destroy(symbols);
        return NULL;
    }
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
    if (recorded && !may_be_same(&running, recorded))
        return NULL;
    AUTO_BUFFER struct buffer listing = {0};
    AUTO_ERROR struct error *error = file_read("/proc/kallsyms", MAX_LISTING, &listing);
    return error ? NULL : kernel_symbols_parse(buffer_text(&listing), &running, recorded);
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    vector_deinit(&symbols->table);
    arena_deinit(&symbols->names);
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
    const struct symbol *symbol = &table[low - 1];
    if (!is_function(symbol) || (symbol->is_in_module && !symbols->is_same_boot) ||
        (symbol->is_transient && !symbols->is_live) ||
        !reaches(symbol, low < symbols->table.count ? &table[low] : NULL, address))
        return NULL;
    *start = symbol->address - symbols->shift;
    return symbol->name;
}
