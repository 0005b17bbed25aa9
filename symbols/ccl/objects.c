#include "symbols/ccl/objects.h"

#include "symbols/heap/syntax.h"

#include <string.h>

enum { MAX_STRING_LENGTH = 1 << 16, MAX_TABLE_LENGTH = 1 << 19, UNBOUND = 0x12 };

static uint64_t address_of(lisp_object object)
{
    return object - object % CCL_ALIGNMENT;
}

uint64_t ccl_word(struct ccl_image *image, uint64_t address)
{
    image->base.has_read_movable |=
        address >= image->movable_start && range_holds(image->base.spaces[1], address);
    return remote_word(&image->base.memory, address);
}

enum ccl_subtag ccl_subtag(struct ccl_image *image, lisp_object object)
{
    return object % CCL_ALIGNMENT >= TAG_MISC ? (uint8_t)ccl_word(image, address_of(object)) : 0;
}

uint64_t ccl_length(struct ccl_image *image, lisp_object object)
{
    bool has_header = object % CCL_ALIGNMENT >= TAG_MISC;
    return ccl_require(image, has_header) ? ccl_word(image, address_of(object)) >> 8 : 0;
}

lisp_object ccl_element(struct ccl_image *image, lisp_object object, enum ccl_subtag subtag,
                        uint64_t index)
{
    if (!ccl_require(image,
                     ccl_subtag(image, object) == subtag && index < ccl_length(image, object)))
        return 0;
    return ccl_word(image, address_of(object) + (1 + index) * CCL_WORD);
}

lisp_object ccl_slot(struct ccl_image *image, lisp_object instance, uint64_t index)
{
    lisp_object slots = ccl_element(image, instance, SUBTAG_INSTANCE, INSTANCE_SLOTS);
    return ccl_element(image, slots, SUBTAG_SLOT_VECTOR, index);
}

lisp_object ccl_car(struct ccl_image *image, lisp_object cons)
{
    bool is_cons = ccl_require(image, ccl_has_tag(cons, TAG_CONS));
    return is_cons ? ccl_word(image, address_of(cons) + CCL_WORD) : 0;
}

lisp_object ccl_cdr(struct ccl_image *image, lisp_object cons)
{
    return ccl_require(image, ccl_has_tag(cons, TAG_CONS)) ? ccl_word(image, address_of(cons)) : 0;
}

void ccl_string_text(struct ccl_image *image, lisp_object string, struct buffer *out)
{
    uint64_t length = ccl_length(image, string);
    ccl_require(image, ccl_subtag(image, string) == SUBTAG_STRING && length <= MAX_STRING_LENGTH);
    uint64_t text = address_of(string) + CCL_WORD;
    for (uint64_t i = 0; i < length && ccl_is_sound(image); i++)
        syntax_append_code_point(out, remote_number(&image->base.memory, text + 4 * i, 4));
}

void ccl_symbol_name(struct ccl_image *image, lisp_object symbol, struct buffer *out)
{
    ccl_string_text(image, ccl_element(image, symbol, SUBTAG_SYMBOL, SYMBOL_PNAME), out);
}

void ccl_package_name(struct ccl_image *image, lisp_object package, struct buffer *out)
{
    lisp_object names = ccl_element(image, package, SUBTAG_PACKAGE, PACKAGE_NAMES);
    ccl_string_text(image, ccl_car(image, names), out);
}

bool ccl_symbol_is(struct ccl_image *image, lisp_object symbol, const char *name)
{
    if (!ccl_has_tag(symbol, TAG_SYMBOL))
        return false;
    AUTO_BUFFER struct buffer text = {0};
    ccl_symbol_name(image, symbol, &text);
    return strcmp(buffer_text(&text), name) == 0;
}

/* A table is (VECTOR COUNT . LIMIT). */
void ccl_package_symbols(struct ccl_image *image, lisp_object package, unsigned table,
                         object_vector *symbols)
{
    lisp_object parts = ccl_element(image, package, SUBTAG_PACKAGE, table);
    if (!ccl_has_tag(parts, TAG_CONS))
        return;
    lisp_object cells = ccl_car(image, parts);
    uint64_t length = ccl_length(image, cells);
    ccl_require(image, ccl_subtag(image, cells) == SUBTAG_VECTOR && length <= MAX_TABLE_LENGTH);
    for (uint64_t i = 1; i <= length && ccl_is_sound(image); i++) {
        lisp_object cell = ccl_word(image, address_of(cells) + i * CCL_WORD);
        if (ccl_has_tag(cell, TAG_SYMBOL))
            vector_push(symbols, cell);
    }
}

static lisp_object find_package(struct ccl_image *image, const char *wanted)
{
    for (lisp_object list = ccl_element(image, SYMBOL_ALL_PACKAGES, SUBTAG_SYMBOL, SYMBOL_VALUE);
         ccl_is_sound(image); list = ccl_cdr(image, list)) {
        AUTO_BUFFER struct buffer name = {0};
        ccl_package_name(image, ccl_car(image, list), &name);
        if (strcmp(buffer_text(&name), wanted) == 0)
            return ccl_car(image, list);
    }
    return 0;
}

lisp_object ccl_find_variable(struct ccl_image *image, unsigned table, const char *name)
{
    AUTO_VECTOR object_vector symbols = {0};
    ccl_package_symbols(image, find_package(image, "CCL"), table, &symbols);
    /* In order of address each page is read once. Few symbols have a value, so few names are. */
    vector_sort(&symbols, compare_objects);
    vector_each (symbol, &symbols)
        if (ccl_element(image, *symbol, SUBTAG_SYMBOL, SYMBOL_VALUE) != UNBOUND &&
            ccl_symbol_is(image, *symbol, name))
            return *symbol;
    return 0;
}
