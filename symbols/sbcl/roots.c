/*
 * Nearly everything leads to a symbol, and from its package to all the others. So an interned
 * symbol is not followed like other objects: its value, its function and its properties are roots
 * of their own, and the symbol itself is its package's. The same goes for an fdefn.
 */
#include "symbols/sbcl/roots.h"

#include "symbols/sbcl/dynamic_space.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/printer.h"
#include "symbols/sbcl/structures.h"
#include "util/text.h"

#include <string.h>

enum { FDEFN_WORDS = 4 };

struct root_finder {
    struct sbcl_graph *graph;
    struct sbcl_image *image;
    struct census *census;
    struct index_table index;      /* of the roots */
    struct word_map bound_symbols; /* by their index in a thread */
    struct word_map homes;         /* by key: the package, or the finder itself for none */
    struct census_root wanted;
};

static bool is_wanted(const void *context, uint32_t index)
{
    const struct root_finder *finder = context;
    const struct census_root *root = &finder->census->roots.items[index];
    return root->kind == finder->wanted.kind && root->name == finder->wanted.name &&
           root->thread == finder->wanted.thread;
}

/* Its strings are interned. */
static uint32_t root_index(struct root_finder *finder, struct census_root root)
{
    finder->wanted = root;
    uint64_t hash = hash_pair(hash_pair(root.kind, (uintptr_t)root.name), (uintptr_t)root.thread);
    uint32_t index = index_table_find(&finder->index, hash, is_wanted, finder);
    if (index != NO_INDEX)
        return index;
    index_table_add(&finder->index, hash, finder->census->roots.count);
    vector_push(&finder->census->roots, root);
    return finder->census->roots.count - 1;
}

static void add_word(struct root_finder *finder, struct census_root root, uint64_t word,
                     bool is_anchor)
{
    uint32_t object = graph_object(finder->graph, word);
    if (object != NO_INDEX)
        vector_push(&finder->graph->base.roots,
                    (struct root_reference){root_index(finder, root), object, 1, is_anchor});
}

static bool is_systems(const char *name)
{
    return text_starts_with(name, "SB-") || text_starts_with(name, "COMMON-LISP:") ||
           *name == '(' || *name == '[';
}

/* The name of a method may hold any data, as the object of an EQL specializer. */
static struct census_root named_root(struct root_finder *finder, enum root_kind kind,
                                     lisp_object name)
{
    AUTO_BUFFER struct buffer text = {0};
    remote_resume(&finder->image->base.memory);
    sbcl_print(finder->image, name, &text);
    if (!sbcl_is_sound(finder->image))
        buffer_set(&text, "[unknown]");
    else if (is_cons(finder->image, name) && strstr(buffer_text(&text), "(COMMON-LISP:EQL "))
        buffer_set(&text, "[method]");
    remote_resume(&finder->image->base.memory);
    const char *interned = string_set_intern(&finder->census->names, buffer_text(&text));
    return (struct census_root){kind, interned, .is_system = is_systems(interned)};
}

static void add_named(struct root_finder *finder, enum root_kind kind, lisp_object name,
                      uint64_t word)
{
    if (word != name && graph_object(finder->graph, word) != NO_INDEX)
        add_word(finder, named_root(finder, kind, name), word, false);
}

/* Returns NULL if it has none. A package that cannot be read is tried only once. */
static const struct lisp_package *home_of(struct root_finder *finder, lisp_object symbol)
{
    union word *known = word_map_put(&finder->homes, symbol_package_key(finder->image, symbol));
    if (!known->pointer)
        known->pointer = (void *)package_of_symbol(finder->image, symbol) ?: finder;
    return known->pointer == finder ? NULL : known->pointer;
}

static void add_symbol(struct root_finder *finder, lisp_object symbol)
{
    struct sbcl_image *image = finder->image;
    uint32_t index = object_word(image, symbol, 0) >> 32;
    if (index)
        word_map_put(&finder->bound_symbols, index)->number = symbol;
    const struct lisp_package *package = home_of(finder, symbol);
    if (!package)
        return;
    const char *home = string_set_intern(&finder->census->names, package->name);
    add_word(finder, (struct census_root){ROOT_PACKAGE, home, .is_system = true}, symbol, true);
    add_named(finder, ROOT_VARIABLE, symbol, symbol_value(image, symbol));
    for (unsigned i = SYMBOL_VALUE_WORD + 1; i < image->layout.symbol_words; i++) {
        lisp_object word = object_word(image, symbol, i);
        if (has_lowtag(word, LOWTAG_FUNCTION))
            add_named(finder, ROOT_FUNCTION, symbol, word);
        else if (i != image->layout.symbol_name_word && !has_lowtag(word, LOWTAG_OTHER))
            add_named(finder, ROOT_PROPERTIES, symbol, word);
    }
}

/* Its name is a symbol or a list. Where each word lies differs between releases. */
static void add_fdefn(struct root_finder *finder, lisp_object fdefn)
{
    struct sbcl_image *image = finder->image;
    lisp_object name = 0, function = 0;
    for (unsigned i = 1; i < FDEFN_WORDS; i++) {
        lisp_object word = object_word(image, fdefn, i);
        if (has_lowtag(word, LOWTAG_FUNCTION))
            function = function ?: word;
        else if (graph_object(finder->graph, word) != NO_INDEX)
            name = name ?: word;
    }
    if (object_widetag(image, name) == WIDETAG_SYMBOL && !home_of(finder, name))
        return;
    add_word(finder, (struct census_root){ROOT_IMAGE, .is_system = true}, fdefn, true);
    if (name)
        add_named(finder, ROOT_FUNCTION, name, function);
}

static const char *name_of_thread(struct root_finder *finder, const struct thread_memory *thread)
{
    struct sbcl_image *image = finder->image;
    remote_resume(&image->base.memory);
    AUTO_BUFFER struct buffer name = {0};
    string_text(image, structure_slot(image, thread_field(image, thread, THREAD_OBJECT), "NAME"),
                &name);
    return string_set_intern(&finder->census->names,
                             sbcl_is_sound(image) && name.size ? name.bytes : "unnamed");
}

static void add_thread(struct root_finder *finder, const struct thread_memory *thread)
{
    struct census_root stack = {ROOT_STACK, .thread = name_of_thread(finder, thread)};
    vector_each (word, &thread->stack)
        add_word(finder, stack, *word, false);
    vector_each (binding, &thread->bindings) {
        const union word *symbol = word_map_find(&finder->bound_symbols, binding->index);
        if (graph_object(finder->graph, binding->value) == NO_INDEX)
            continue;
        struct census_root root = symbol ? named_root(finder, ROOT_BINDING, symbol->number) : stack;
        root.thread = stack.thread;
        add_word(finder, root, binding->value, false);
    }
}

static bool is_registered_type(const char *type)
{
    static const char *const endings[] = {":PACKAGE", ":LAYOUT", ":WRAPPER", "CLASSOID", "-CLASS"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (is_systems(type) && text_ends_with(type, endings[i]))
            return true;
    return false;
}

/* Packages, classes and their layouts are known by name too, and lead to all the others. */
static void add_registered(struct root_finder *finder, uint32_t root)
{
    struct object_graph *graph = &finder->graph->base;
    const struct string_set *types = &finder->census->types;
    AUTO_FREE bool *is_registered = allocate(types->strings.count + 1, sizeof *is_registered);
    for (size_t i = 0; i < types->strings.count; i++)
        is_registered[i + 1] = is_registered_type(types->strings.items[i]);
    for (uint32_t object = 0; object < graph->size; object++)
        if (is_registered[graph->marks[object]])
            vector_push(&graph->roots, (struct root_reference){root, object, 1, true});
}

/* What came with the core is never freed, and keeps all that it points to. */
static void add_image(struct root_finder *finder)
{
    struct sbcl_graph *graph = finder->graph;
    struct census_root image = {ROOT_IMAGE, .is_system = true};
    vector_each (word, &graph->copy->runtime_roots)
        add_word(finder, image, *word, false);
    uint32_t root = root_index(finder, image);
    add_registered(finder, root);
    uint32_t per_page = finder->image->layout.page_bytes / OBJECT_ALIGNMENT;
    const struct numbered_space *spaces = graph->spaces;
    const struct copied_space *dynamic = &graph->copy->spaces[SPACE_DYNAMIC];
    vector_push(&graph->base.roots, (struct root_reference){root, 0, spaces[SPACE_FIXED].first});
    for (uint32_t at = spaces[SPACE_FIXED].first; at < spaces[SPACE_DYNAMIC].first; at++) {
        const struct numbered_space *space =
            &spaces[SPACE_FIXED + (at >= spaces[SPACE_TEXT].first)];
        uint64_t header = graph->base.marks[at] ? space->words[2 * (at - space->first)] : 0;
        if ((header >> 24 & 0xf) == PSEUDO_STATIC_GENERATION)
            vector_push(&graph->base.roots, (struct root_reference){root, at, 1});
    }
    for (size_t i = 0; i < dynamic->pages.count; i++)
        if (page_entry_of(dynamic->pages.items[i].entry).generation == PSEUDO_STATIC_GENERATION)
            vector_push(&graph->base.roots,
                        (struct root_reference){root, spaces[SPACE_DYNAMIC].first + i * per_page,
                                                dynamic->pages.items[i].copied / OBJECT_ALIGNMENT});
}

static int compare_roots(const void *left, const void *right, void *roots)
{
    const struct census_root *a = (const struct census_root *)roots + *(const uint32_t *)left;
    const struct census_root *b = (const struct census_root *)roots + *(const uint32_t *)right;
    return COMPARE(a->is_system, b->is_system)
               ?: COMPARE(a->kind, b->kind)
               ?: strcmp(a->name ?: "", b->name ?: "") ?: strcmp(a->thread ?: "", b->thread ?: "");
}

static int compare_references(const void *left, const void *right)
{
    const struct root_reference *a = left, *b = right;
    return COMPARE(a->root, b->root) ?: COMPARE(a->first, b->first);
}

static void sort_roots(struct object_graph *graph, struct census *census)
{
    size_t count = census->roots.count;
    AUTO_FREE struct census_root *unsorted =
        copy_bytes(census->roots.items, count * sizeof *unsorted);
    AUTO_FREE uint32_t *order = allocate(count, sizeof *order);
    AUTO_FREE uint32_t *renumbered = allocate(count, sizeof *renumbered);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_roots, unsorted);
    for (uint32_t i = 0; i < count; i++) {
        census->roots.items[i] = unsorted[order[i]];
        renumbered[order[i]] = i;
    }
    vector_each (reference, &graph->roots)
        reference->root = renumbered[reference->root];
    vector_sort(&graph->roots, compare_references);
}

void roots_find(struct sbcl_graph *graph, struct census *census)
{
    struct root_finder finder = {graph, graph->image, census};
    vector_each (object, &graph->definers) {
        remote_resume(&graph->image->base.memory);
        if (object_widetag(graph->image, *object) == WIDETAG_SYMBOL)
            add_symbol(&finder, *object);
        else
            add_fdefn(&finder, *object);
    }
    vector_each (thread, &graph->copy->threads)
        add_thread(&finder, thread);
    add_image(&finder);
    sort_roots(&graph->base, census);
    index_table_deinit(&finder.index);
    word_map_deinit(&finder.bound_symbols);
    word_map_deinit(&finder.homes);
}
