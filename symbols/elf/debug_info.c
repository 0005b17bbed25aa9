#include "symbols/elf/debug_info.h"

#include "symbols/elf/debug_sections.h"
#include "symbols/elf/demangle.h"
#include "util/search.h"
#include "util/string_set.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

/* Bounds the recursion through a damaged file. */
enum { MAX_NESTING = 256 };

/* Addresses, and the offset of the entry that describes them. */
struct span {
    uint64_t start, end;
    Dwarf_Off entry;
};

typedef VECTOR(struct span) span_vector;

struct debug_info {
    Dwarf *dwarf, *shared_dwarf;
    struct elf_file *shared_file;
    span_vector units;
    bool has_scanned_units;
    struct word_map functions; /* from a unit's offset to its span_vector */
    struct string_set strings;
};

static void add_span(span_vector *spans, uint64_t start, uint64_t end, Dwarf_Off entry)
{
    /* Linkers move the code that they discard to address 0 or 1, or to the very end. */
    if (start > 1 && start < end)
        vector_push(spans, (struct span){start, end, entry});
}

static void add_spans_of(span_vector *spans, Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        add_span(spans, start, end, dwarf_dieoffset(entry));
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->entry, a->entry);
}

static const struct span *find_span(const span_vector *spans, uint64_t address)
{
    size_t low = COUNT_LEADING(i, spans->count, spans->items[i].start <= address);
    return low && address < spans->items[low - 1].end ? &spans->items[low - 1] : NULL;
}

static void read_unit_index(struct debug_info *info)
{
    Dwarf_Aranges *ranges;
    size_t count;
    if (dwarf_getaranges(info->dwarf, &ranges, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;
        if (dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &size, &unit) == 0)
            add_span(&info->units, start, start + size, unit);
    }
    vector_sort(&info->units, compare_spans);
}

/* Clang leaves its units out of the index. */
static void scan_units(struct debug_info *info)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(info->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        if (unit.addr)
            add_spans_of(&info->units, &unit);
    vector_sort(&info->units, compare_spans);
    info->has_scanned_units = true;
}

static bool find_unit(struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
    if (!find_span(&info->units, address) && !info->has_scanned_units)
        scan_units(info);
    const struct span *span = find_span(&info->units, address);
    return span && dwarf_offdie(info->dwarf, span->entry, unit);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

static void collect_functions(span_vector *spans, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die child;
    if (nesting > MAX_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            add_spans_of(spans, &child);
        if (may_hold_functions(tag))
            collect_functions(spans, &child, nesting + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static bool find_function(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
                          Dwarf_Die *function)
{
    span_vector *spans = word_map_pointer(&info->functions, dwarf_dieoffset(unit));
    if (!spans) {
        spans = allocate(1, sizeof *spans);
        word_map_put(&info->functions, dwarf_dieoffset(unit))->pointer = spans;
        collect_functions(spans, unit, 0);
        vector_sort(spans, compare_spans);
    }
    const struct span *span = find_span(spans, address);
    return span && dwarf_offdie(info->dwarf, span->entry, function);
}

/* Finds the call at ADDRESS that is inlined directly into SCOPE. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, unsigned nesting, Dwarf_Die *call)
{
    Dwarf_Die child;
    if (nesting > MAX_NESTING || dwarf_child(scope, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
            *call = child;
            return true;
        }
        /* A block need not state its addresses. */
        if (tag == DW_TAG_lexical_block && find_inlined(&child, address, nesting + 1, call))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

struct position {
    const char *file; /* interned */
    uint32_t line;
};

static const char *full_path(struct debug_info *info, Dwarf_Die *unit, const char *path)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (!path || path[0] == '/' || !folder || folder[0] != '/')
        return string_set_intern(&info->strings, path);
    while (path[0] == '.' && path[1] == '/')
        path += 2;
    AUTO_FREE char *joined = format_string("%s/%s", folder, path);
    return string_set_intern(&info->strings, joined);
}

/* A file number counts in the unit that holds the attribute, which may not be that of ENTRY. */
static struct position position_of(struct debug_info *info, Dwarf_Die *entry, int file_attribute,
                                   int line_attribute)
{
    struct position position = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Half version;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(entry, file_attribute, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (number == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return position;
    position.file = full_path(info, &unit, dwarf_filesrc(files, number, NULL, NULL));
    if (dwarf_formudata(dwarf_attr_integrate(entry, line_attribute, &attribute), &number) == 0)
        position.line = (uint32_t)number;
    return position;
}

static struct position position_at(struct debug_info *info, Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct position){0};
    return (struct position){full_path(info, unit, dwarf_linesrc(row, NULL, NULL)), (uint32_t)line};
}

static const char *name_of(struct debug_info *info, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    const char *mangled =
        dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute)
                             ?: dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &attribute));
    AUTO_FREE char *demangled = mangled ? demangle(mangled) : NULL;
    return string_set_intern(&info->strings, demangled ? demangled : dwarf_diename(entry));
}

static struct native_frame make_frame(const char *name, struct position definition,
                                      struct position current)
{
    return (struct native_frame){
        .name = name,
        .file = definition.file,
        .first_line = definition.line,
        .line = current.file && current.file == definition.file ? current.line : 0,
    };
}

void debug_info_describe(struct debug_info *info, uint64_t address,
                         struct native_location *location)
{
    Dwarf_Die unit, scopes[MAX_INLINE_DEPTH];
    if (!find_unit(info, address, &unit))
        return;
    const char *symbol = location->frames[0].name;
    struct position current = position_at(info, &unit, address);
    if (!find_function(info, &unit, address, &scopes[0])) {
        location->frames[0] =
            make_frame(symbol, position_at(info, &unit, location->start), current);
        return;
    }
    size_t depth = 1;
    while (depth < MAX_INLINE_DEPTH && find_inlined(&scopes[depth - 1], address, 0, &scopes[depth]))
        depth++;
    location->count = 0;
    while (depth--) {
        Dwarf_Die *scope = &scopes[depth];
        const char *name = depth ? name_of(info, scope) : symbol;
        struct position definition = position_of(info, scope, DW_AT_decl_file, DW_AT_decl_line);
        if (!depth && !definition.file)
            definition = position_at(info, &unit, location->start);
        if (name)
            location->frames[location->count++] = make_frame(name, definition, current);
        current = position_of(info, scope, DW_AT_call_file, DW_AT_call_line);
    }
}

/* Left to itself, libdw would open the shared file without our checks. */
static bool attach_shared(struct debug_info *info, const struct elf_file *file,
                          const struct search_roots *roots)
{
    const char *name;
    const void *bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &bytes);
    if (size <= 0)
        return size == 0;
    struct build_id id = build_id_from(bytes, (size_t)size);
    info->shared_file = elf_search_shared_debug(file, name, &id, roots);
    if (!info->shared_file)
        return false;
    info->shared_dwarf = debug_sections_read(info->shared_file);
    dwarf_setalt(info->dwarf, info->shared_dwarf);
    return info->shared_dwarf;
}

struct debug_info *debug_info_create(const struct elf_file *file, const struct search_roots *roots)
{
    struct debug_info *info = allocate(1, sizeof *info);
    info->dwarf = debug_sections_read(file);
    if (!info->dwarf || !attach_shared(info, file, roots)) {
        debug_info_destroy(info);
        return NULL;
    }
    read_unit_index(info);
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    word_map_each (entry, &info->functions) {
        span_vector *spans = entry->value.pointer;
        vector_deinit(spans);
        free(spans);
    }
    word_map_deinit(&info->functions);
    vector_deinit(&info->units);
    string_set_deinit(&info->strings);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    elf_file_destroy(info->shared_file);
    free(info);
}
