#include "symbols/sbcl/packages.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/structures.h"

#include <string.h>

enum { MAX_PACKAGES = 1 << 16 };

lisp_object package_cells(struct sbcl_image *image, lisp_object package, const char *table)
{
    lisp_object cells = structure_slot(image, structure_slot(image, package, table), "CELLS");
    return is_cons(image, cells) ? cons_cdr(image, cells) : cells;
}

/* Adds the symbols of one of PACKAGE's tables, and sorts all. */
static void collect_symbols(struct sbcl_image *image, lisp_object package, const char *table,
                            object_vector *symbols)
{
    lisp_object cells = package_cells(image, package, table);
    sbcl_require(image, object_widetag(image, cells) == WIDETAG_SIMPLE_VECTOR);
    uint64_t length = vector_length(image, cells);
    for (uint64_t i = 0; i < length && sbcl_is_sound(image); i++) {
        lisp_object cell = object_word(image, cells, VECTOR_DATA_WORD + i);
        if (has_lowtag(cell, LOWTAG_OTHER))
            vector_push(symbols, cell);
    }
    vector_sort(symbols, compare_objects);
}

static lisp_object package_by_key(struct sbcl_image *image, uint64_t key)
{
    if (!sbcl_has(image, VARIABLE_PACKAGES))
        return key;
    return vector_element(image, sbcl_variable(image, VARIABLE_PACKAGES), key);
}

static void package_destroy(struct lisp_package *package)
{
    free(package->name);
    vector_deinit(&package->externals);
    word_map_deinit(&package->variables);
    free(package);
}

static const struct lisp_package *record_package(struct sbcl_image *image, uint64_t key,
                                                 struct word_map *packages)
{
    lisp_object object = package_by_key(image, key);
    struct lisp_package *package = allocate(1, sizeof *package);
    AUTO_BUFFER struct buffer name = {0};
    string_text(image, structure_slot(image, object, "NAME"), &name);
    *package = (struct lisp_package){key, copy_string(buffer_text(&name))};
    collect_symbols(image, object, "EXTERNAL-SYMBOLS", &package->externals);
    if (sbcl_is_sound(image))
        return word_map_put(packages, key)->pointer = package;
    package_destroy(package);
    return NULL;
}

static void record_first(struct sbcl_image *image, uint64_t key)
{
    lisp_object package = package_by_key(image, key);
    if (has_lowtag(package, LOWTAG_INSTANCE) && !word_map_find(&image->first_packages, key) &&
        is_string(image, structure_slot(image, package, "NAME")))
        record_package(image, key, &image->first_packages);
}

/* Without a vector of packages: COMMON-LISP, those that use it, and the home of the features. */
static void record_reachable(struct sbcl_image *image)
{
    record_first(image, image->lisp_package);
    for (lisp_object users = structure_slot(image, image->lisp_package, "USED-BY-LIST");
         is_cons(image, users) && sbcl_is_sound(image); users = cons_cdr(image, users))
        record_first(image, cons_car(image, users));
    lisp_object symbol = packages_find_variable(image, "COMMON-LISP", "*FEATURES*");
    for (lisp_object features = symbol ? symbol_value(image, symbol) : 0;
         is_cons(image, features) && sbcl_is_sound(image); features = cons_cdr(image, features))
        if (object_widetag(image, cons_car(image, features)) == WIDETAG_SYMBOL)
            record_first(image, symbol_package_key(image, cons_car(image, features)));
}

void packages_record_first(struct sbcl_image *image)
{
    if (!sbcl_has(image, VARIABLE_PACKAGES)) {
        record_reachable(image);
        return;
    }
    uint64_t count = vector_length(image, sbcl_variable(image, VARIABLE_PACKAGES));
    sbcl_require(image, count <= MAX_PACKAGES);
    for (uint64_t number = 0; number < count && sbcl_is_sound(image); number++)
        record_first(image, number);
}

struct lisp_package *packages_find(struct sbcl_image *image, const char *name)
{
    word_map_each (entry, &image->first_packages) {
        struct lisp_package *package = entry->value.pointer;
        if (strcmp(package->name, name) == 0)
            return package;
    }
    return NULL;
}

/* Returns 0 while the widetag of the name is not known: the system's are all base strings. */
static uint64_t name_hash(struct sbcl_image *image, lisp_object symbol)
{
    lisp_object string = symbol_name_string(image, symbol);
    if (!is_string(image, string))
        return 0;
    AUTO_BUFFER struct buffer name = {0};
    string_text(image, string, &name);
    return hash_bytes(buffer_text(&name), name.size);
}

void package_symbols(struct sbcl_image *image, const struct lisp_package *package,
                     object_vector *symbols)
{
    collect_symbols(image, package_by_key(image, package->key), "INTERNAL-SYMBOLS", symbols);
    collect_symbols(image, package_by_key(image, package->key), "EXTERNAL-SYMBOLS", symbols);
}

static void index_variables(struct sbcl_image *image, struct lisp_package *package)
{
    AUTO_VECTOR object_vector symbols = {0};
    package_symbols(image, package, &symbols);
    /* Few symbols have a value, and reading a name costs a page. */
    vector_each (symbol, &symbols) {
        lisp_object value = symbol_value(image, *symbol);
        if (sbcl_is_sound(image) && (is_fixnum(value) || is_pointer(value)))
            word_map_put(&package->variables, name_hash(image, *symbol))->number = *symbol;
    }
}

lisp_object packages_find_variable(struct sbcl_image *image, const char *package, const char *name)
{
    struct lisp_package *home = packages_find(image, package);
    if (!home)
        return 0;
    if (!home->variables.count)
        index_variables(image, home);
    const union word *symbol = word_map_find(&home->variables, hash_bytes(name, strlen(name)));
    return symbol ? symbol->number : 0;
}

static lisp_object find_among(struct sbcl_image *image, const object_vector *symbols,
                              const char *name)
{
    uint64_t hash = hash_bytes(name, strlen(name));
    vector_each (symbol, symbols)
        if (name_hash(image, *symbol) == hash)
            return *symbol;
    return 0;
}

lisp_object packages_find_external(struct sbcl_image *image, const char *package, const char *name)
{
    const struct lisp_package *home = packages_find(image, package);
    return home ? find_among(image, &home->externals, name) : 0;
}

lisp_object packages_find_symbol(struct sbcl_image *image, const char *package, const char *name)
{
    const struct lisp_package *home = packages_find(image, package);
    AUTO_VECTOR object_vector symbols = {0};
    if (home)
        package_symbols(image, home, &symbols);
    return find_among(image, &symbols, name);
}

const struct lisp_package *package_of_symbol(struct sbcl_image *image, lisp_object symbol)
{
    uint64_t key = symbol_package_key(image, symbol);
    if (key == 0 || key == image->base.nil)
        return NULL;
    const struct lisp_package *package = word_map_pointer(&image->first_packages, key);
    if (package && image->is_reading_core)
        return package;
    image->base.has_read_movable = true;
    package = word_map_pointer(&image->current_packages, key);
    return package ? package : record_package(image, key, &image->current_packages);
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
