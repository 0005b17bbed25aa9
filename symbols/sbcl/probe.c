/*
 * An image describes itself, but in symbols and structures, which must be read first. So we start
 * from objects whose contents are known, and try each place where a part of them could be:
 *
 * 1. NIL is the list whose car and cdr are itself. It is also a symbol, with the name "NIL".
 * 2. A package is a structure whose description has the name PACKAGE, and a slot EXTERNAL-SYMBOLS.
 * 3. The home of NIL is COMMON-LISP, and that of a keyword is KEYWORD.
 *
 * A wrong guess fails the pass, which is then resumed for the next.
 */
#include "symbols/sbcl/probe.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/structures.h"

#include <string.h>

enum { STATIC_WORDS = 1 << 17, SYMBOL_WORDS = 8, SLOTS_TRIED = 24, PACKAGES_TRIED = 8 };
enum { SHORTEST_SHIFT = 8, LONGEST_SHIFT = 12 };

static void guess_again(struct sbcl_image *image)
{
    remote_resume(&image->base.memory);
}

static bool is_nil(struct sbcl_image *image, lisp_object object)
{
    bool fits = has_lowtag(object, LOWTAG_LIST) && object_word(image, object, 0) == object &&
                object_word(image, object, 1) == object;
    guess_again(image);
    return fits;
}

static lisp_object find_nil(struct sbcl_image *image)
{
    /* No package has the number 0. */
    if (sbcl_has(image, VARIABLE_PACKAGES))
        return object_word(image, sbcl_variable(image, VARIABLE_PACKAGES), VECTOR_DATA_WORD);
    uint64_t end = sbcl_variable(image, VARIABLE_STATIC_END);
    for (uint64_t back = 1; back <= STATIC_WORDS && sbcl_is_sound(image); back++) {
        lisp_object word = remote_word(&image->base.memory, end - back * WORD_BYTES);
        if (sbcl_is_sound(image) && is_nil(image, word))
            return word;
    }
    return 0;
}

/* NIL's words as a symbol start one word before its words as a list. */
static uint64_t nil_as_symbol(const struct sbcl_image *image)
{
    return object_address(image->base.nil) - WORD_BYTES;
}

static uint64_t nil_word(struct sbcl_image *image, unsigned index)
{
    return remote_word(&image->base.memory, nil_as_symbol(image) + index * WORD_BYTES);
}

static void learn_widetag(struct sbcl_image *image, uint64_t header, enum widetag widetag)
{
    uint8_t *known = &image->layout.widetags[(uint8_t)header];
    if (sbcl_require(image, *known == WIDETAG_OTHER || *known == widetag))
        *known = widetag;
}

static bool probe_symbols(struct sbcl_image *image)
{
    for (unsigned word = 1; word < SYMBOL_WORDS; word++) {
        guess_again(image);
        lisp_object name = nil_word(image, word) & SYMBOL_NAME_MASK;
        if (!has_lowtag(name, LOWTAG_OTHER) ||
            object_word(image, name, VECTOR_LENGTH_WORD) != 2 * 3)
            continue;
        char text[3];
        remote_copy(&image->base.memory, vector_data(name), text, sizeof text);
        if (memcmp(text, "NIL", sizeof text) != 0)
            continue;
        image->layout.symbol_name_word = word;
        learn_widetag(image, nil_word(image, 0), WIDETAG_SYMBOL);
        learn_widetag(image, object_word(image, name, 0), WIDETAG_BASE_STRING);
        return sbcl_is_sound(image);
    }
    return false;
}

static bool is_called_package(struct sbcl_image *image, lisp_object object)
{
    guess_again(image);
    structures_forget(image);
    return structure_is(image, object, "PACKAGE");
}

static bool reads_as_package(struct sbcl_image *image, lisp_object object)
{
    if (!is_called_package(image, object) || !structure_has(image, object, "EXTERNAL-SYMBOLS"))
        return false;
    lisp_object cells = package_cells(image, object, "EXTERNAL-SYMBOLS");
    if (sbcl_require(image, has_lowtag(cells, LOWTAG_OTHER)))
        learn_widetag(image, object_word(image, cells, 0), WIDETAG_SIMPLE_VECTOR);
    return sbcl_is_sound(image);
}

static bool probe_slots(struct sbcl_image *image, lisp_object package)
{
    /* Too long a shift makes an instance too short for its slots; too short a one would pass. */
    for (unsigned shift = LONGEST_SHIFT; shift >= SHORTEST_SHIFT; shift--)
        for (unsigned slot = 1; slot < SLOTS_TRIED; slot++) {
            image->layout.instance_length_shift = shift;
            image->layout.slots_slot = slot;
            if (reads_as_package(image, package))
                return true;
        }
    return false;
}

/* Returns whether OBJECT is a package by some layout, which IMAGE then has. */
static bool probe_structures(struct sbcl_image *image, lisp_object object)
{
    guess_again(image);
    struct sbcl_layout *layout = &image->layout;
    if (!has_lowtag(object, LOWTAG_INSTANCE))
        return false;
    uint64_t header = object_word(image, object, 0);
    learn_widetag(image, header, WIDETAG_INSTANCE);
    layout->first_slot_word = has_lowtag(header >> 32, LOWTAG_INSTANCE) ? 1 : 2;
    for (unsigned slot = 0; slot < SLOTS_TRIED; slot++) {
        layout->description_slot = slot;
        layout->instance_length_shift = SHORTEST_SHIFT;
        layout->slots_slot = 0; /* the name, which passes for no slots */
        if (is_called_package(image, object) && probe_slots(image, object))
            return true;
    }
    return false;
}

static bool probe_package_pointers(struct sbcl_image *image)
{
    for (unsigned word = 1; word < SYMBOL_WORDS; word++) {
        guess_again(image);
        lisp_object object = nil_word(image, word);
        if (probe_structures(image, object)) {
            image->layout.package_offset = word * WORD_BYTES;
            image->layout.package_size = WORD_BYTES;
            image->lisp_package = object;
            packages_record_first(image);
            return true;
        }
    }
    return false;
}

static bool probe_package_numbers(struct sbcl_image *image)
{
    lisp_object packages = sbcl_variable(image, VARIABLE_PACKAGES);
    bool has_structures = false;
    for (unsigned i = 1; i < PACKAGES_TRIED && !has_structures; i++)
        has_structures =
            probe_structures(image, object_word(image, packages, VECTOR_DATA_WORD + i));
    if (!has_structures)
        return false;
    packages_record_first(image);
    const struct lisp_package *lisp = packages_find(image, "COMMON-LISP");
    const struct lisp_package *keywords = packages_find(image, "KEYWORD");
    if (!lisp || !keywords || !keywords->externals.count)
        return false;
    struct remote_memory *memory = &image->base.memory;
    uint64_t keyword = object_address(keywords->externals.items[0]);
    unsigned size = image->layout.package_size = sizeof(uint16_t);
    for (unsigned offset = 0; offset < SYMBOL_WORDS * WORD_BYTES; offset++) {
        image->layout.package_offset = offset;
        if (remote_number(memory, nil_as_symbol(image) + offset, size) == lisp->key &&
            remote_number(memory, keyword + offset, size) == keywords->key)
            return true;
    }
    return false;
}

void probe_image(struct sbcl_image *image)
{
    /* Every widetag ends in binary 01, and the header of a forwarded object is just that. */
    for (size_t byte = 5; byte < sizeof image->layout.widetags; byte += 4)
        image->layout.widetags[byte] = WIDETAG_OTHER;
    image->base.nil = find_nil(image);
    bool has_numbers = sbcl_has(image, VARIABLE_PACKAGES);
    sbcl_require(image,
                 is_nil(image, image->base.nil) && probe_symbols(image) &&
                     (has_numbers ? probe_package_numbers(image) : probe_package_pointers(image)));
}
