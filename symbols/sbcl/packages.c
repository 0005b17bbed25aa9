#include "symbols/sbcl/packages.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/structures.h"

#include <string.h>

enum { NO_PACKAGE = 0, MAX_PACKAGES = 1 << 16 };

static const struct wanted_symbol {
    const char *package, *name;
    bool is_function;
} wanted_symbols[KNOWN_SYMBOLS] = {
    [SYMBOL_CORE_CODE_OFFSETS] = {"SB-VM", "*IMMOBILE-CODEBLOB-VECTOR*"},
    [SYMBOL_TEXT_CODE_TREE] = {"SB-VM", "*IMMOBILE-CODEBLOB-TREE*"},
    [SYMBOL_CODE_SERIAL] = {"SB-C", "*CODE-SERIALNO*"},
    [SYMBOL_NAME_SHARP] = {"SB-C", "*DEBUG-NAME-SHARP*"},
    [SYMBOL_ALL_THREADS] = {"SB-THREAD", "*ALL-THREADS*"},
    [SYMBOL_VERSION_FUNCTION] = {"COMMON-LISP", "LISP-IMPLEMENTATION-VERSION", true},
};

/* Adds the symbols of one of PACKAGE's tables, and sorts all. */
static void collect_symbols(struct sbcl_image *image, lisp_object package, const char *table,
                            object_vector *symbols)
{
    lisp_object cells =
        structure_slot(image, structure_slot(image, package, table), image->version->symbol_cells);
    if (is_cons(image, cells))
        cells = cons_cdr(image, cells);
    sbcl_require(image, object_widetag(image, cells) == WIDETAG_SIMPLE_VECTOR);
    uint64_t length = vector_length(image, cells);
    for (uint64_t i = 0; i < length && sbcl_is_sound(image); i++) {
        lisp_object cell = object_word(image, cells, VECTOR_DATA_WORD + i);
        if (has_lowtag(cell, LOWTAG_OTHER))
            vector_push(symbols, cell);
    }
    vector_sort(symbols, compare_objects);
}

static lisp_object package_by_number(struct sbcl_image *image, uint64_t number)
{
    return vector_element(image, sbcl_variable(image, VARIABLE_PACKAGES), number);
}

static void package_destroy(struct lisp_package *package)
{
    free(package->name);
    vector_deinit(&package->externals);
    free(package);
}

static const struct lisp_package *record_package(struct sbcl_image *image, uint64_t number,
                                                 struct word_map *packages)
{
    lisp_object object = package_by_number(image, number);
    struct lisp_package *package = allocate(1, sizeof *package);
    AUTO_BUFFER struct buffer name = {0};
    string_text(image, structure_slot(image, object, "%NAME"), &name);
    package->name = copy_string(buffer_text(&name));
    collect_symbols(image, object, "EXTERNAL-SYMBOLS", &package->externals);
    if (sbcl_is_sound(image))
        return word_map_put(packages, number)->pointer = package;
    package_destroy(package);
    return NULL;
}

void packages_record_first(struct sbcl_image *image)
{
    uint64_t count = vector_length(image, sbcl_variable(image, VARIABLE_PACKAGES));
    sbcl_require(image, count <= MAX_PACKAGES);
    for (uint64_t number = 0; number < count && sbcl_is_sound(image); number++) {
        lisp_object package = package_by_number(image, number);
        if (package != image->base.nil &&
            structure_slot(image, package, "%NAME") != image->base.nil)
            record_package(image, number, &image->first_packages);
    }
}

static const struct wanted_symbol *first_wanted_in(const char *package)
{
    for (size_t i = 0; i < KNOWN_SYMBOLS; i++)
        if (strcmp(wanted_symbols[i].package, package) == 0)
            return &wanted_symbols[i];
    return NULL;
}

static void note_if_wanted(struct sbcl_image *image, const char *package, lisp_object symbol)
{
    AUTO_BUFFER struct buffer name = {0};
    symbol_name(image, symbol, &name);
    for (size_t i = 0; i < KNOWN_SYMBOLS; i++)
        if (strcmp(wanted_symbols[i].name, buffer_text(&name)) == 0 &&
            strcmp(wanted_symbols[i].package, package) == 0)
            image->symbols[i] = symbol;
}

void packages_find_known_symbols(struct sbcl_image *image)
{
    word_map_each (entry, &image->first_packages) {
        const struct lisp_package *package = entry->value.pointer;
        const struct wanted_symbol *wanted = first_wanted_in(package->name);
        if (!wanted)
            continue;
        AUTO_VECTOR object_vector symbols = {0};
        collect_symbols(image, package_by_number(image, entry->key), "INTERNAL-SYMBOLS", &symbols);
        collect_symbols(image, package_by_number(image, entry->key), "EXTERNAL-SYMBOLS", &symbols);
        /* Few symbols have a value, and reading a name costs a page. */
        vector_each (symbol, &symbols)
            if (wanted->is_function || symbol_value(image, *symbol) != WIDETAG_UNBOUND)
                note_if_wanted(image, package->name, *symbol);
    }
}

const struct lisp_package *package_of_symbol(struct sbcl_image *image, lisp_object symbol)
{
    unsigned number = symbol_package_number(image, symbol);
    if (number == NO_PACKAGE)
        return NULL;
    const struct lisp_package *package = word_map_pointer(&image->first_packages, number);
    if (package && image->is_reading_core)
        return package;
    image->base.has_read_movable = true;
    package = word_map_pointer(&image->current_packages, number);
    return package ? package : record_package(image, number, &image->current_packages);
}

bool package_exports(const struct lisp_package *package, lisp_object symbol)
{
    return package->externals.count &&
           bsearch(&symbol, package->externals.items, package->externals.count, sizeof symbol,
                   compare_objects);
}

void packages_forget(struct word_map *packages)
{
    word_map_each (entry, packages)
        package_destroy(entry->value.pointer);
    word_map_deinit(packages);
}
