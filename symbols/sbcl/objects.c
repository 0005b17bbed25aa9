#include "symbols/sbcl/objects.h"

#include "symbols/heap/syntax.h"

enum { MAX_VECTOR_LENGTH = 1 << 24, MAX_STRING_LENGTH = 1 << 18, MAX_BIGNUM_WORDS = 64 };

enum widetag object_widetag(struct sbcl_image *image, lisp_object object)
{
    if (is_fixnum(object) || has_lowtag(object, LOWTAG_LIST))
        return WIDETAG_NONE;
    return header_widetag(image, is_pointer(object) ? object_word(image, object, 0) : object);
}

uint64_t object_index(struct sbcl_image *image, lisp_object object)
{
    return sbcl_require(image, is_fixnum(object) && (int64_t)object >= 0) ? object / 2 : 0;
}

void integer_words(struct sbcl_image *image, lisp_object integer, object_vector *words)
{
    words->count = 0;
    if (is_fixnum(integer)) {
        vector_push(words, (uint64_t)((int64_t)integer / 2));
        return;
    }
    sbcl_require(image, has_lowtag(integer, LOWTAG_OTHER));
    uint64_t header = object_word(image, integer, 0);
    uint64_t count = header >> 8 & 0x7fffff;
    if (sbcl_require(image, header_widetag(image, header) == WIDETAG_BIGNUM &&
                                count - 1 < MAX_BIGNUM_WORDS))
        for (uint64_t i = 1; i <= count; i++)
            vector_push(words, object_word(image, integer, i));
}

bool is_cons(const struct sbcl_image *image, lisp_object object)
{
    return has_lowtag(object, LOWTAG_LIST) && object != image->base.nil;
}

lisp_object cons_car(struct sbcl_image *image, lisp_object cons)
{
    return sbcl_require(image, is_cons(image, cons)) ? object_word(image, cons, 0) : 0;
}

lisp_object cons_cdr(struct sbcl_image *image, lisp_object cons)
{
    return sbcl_require(image, is_cons(image, cons)) ? object_word(image, cons, 1) : 0;
}

struct element_type {
    enum widetag widetag;
    unsigned bits;
    enum { UNSIGNED, SIGNED, TAGGED } form;
};

static const struct element_type element_types[] = {
    {WIDETAG_SIMPLE_VECTOR, 64, TAGGED},   {WIDETAG_BITS, 1, UNSIGNED},
    {WIDETAG_UNSIGNED_2, 2, UNSIGNED},     {WIDETAG_UNSIGNED_4, 4, UNSIGNED},
    {WIDETAG_UNSIGNED_7, 8, UNSIGNED},     {WIDETAG_UNSIGNED_8, 8, UNSIGNED},
    {WIDETAG_UNSIGNED_15, 16, UNSIGNED},   {WIDETAG_UNSIGNED_16, 16, UNSIGNED},
    {WIDETAG_UNSIGNED_31, 32, UNSIGNED},   {WIDETAG_UNSIGNED_32, 32, UNSIGNED},
    {WIDETAG_UNSIGNED_FIXNUM, 64, TAGGED}, {WIDETAG_UNSIGNED_63, 64, UNSIGNED},
    {WIDETAG_UNSIGNED_64, 64, UNSIGNED},   {WIDETAG_SIGNED_8, 8, SIGNED},
    {WIDETAG_SIGNED_16, 16, SIGNED},       {WIDETAG_SIGNED_32, 32, SIGNED},
    {WIDETAG_FIXNUMS, 64, TAGGED},         {WIDETAG_SIGNED_64, 64, SIGNED},
};

static const struct element_type *element_type(struct sbcl_image *image, lisp_object object)
{
    if (!has_lowtag(object, LOWTAG_OTHER))
        return NULL;
    enum widetag widetag = object_widetag(image, object);
    for (size_t i = 0; i < COUNT_OF(element_types); i++)
        if (element_types[i].widetag == widetag)
            return &element_types[i];
    return NULL;
}

static uint64_t length_within(struct sbcl_image *image, lisp_object vector, uint64_t limit)
{
    uint64_t length = object_index(image, object_word(image, vector, VECTOR_LENGTH_WORD));
    return sbcl_require(image, length <= limit) ? length : 0;
}

bool is_vector(struct sbcl_image *image, lisp_object object)
{
    return element_type(image, object) != NULL;
}

uint64_t vector_length(struct sbcl_image *image, lisp_object vector)
{
    sbcl_require(image, is_vector(image, vector));
    return length_within(image, vector, MAX_VECTOR_LENGTH);
}

uint64_t vector_words(struct sbcl_image *image, lisp_object vector)
{
    const struct element_type *type = element_type(image, vector);
    uint64_t bits = vector_length(image, vector) * (type ? type->bits : 0);
    return VECTOR_DATA_WORD + (bits + 127) / 128 * 2;
}

lisp_object vector_element(struct sbcl_image *image, lisp_object vector, uint64_t index)
{
    const struct element_type *type = element_type(image, vector);
    bool is_there = type && index < length_within(image, vector, MAX_VECTOR_LENGTH);
    if (!sbcl_require(image, is_there) || !type)
        return 0;
    uint64_t bit = index * type->bits;
    uint64_t word = remote_word(&image->base.memory, vector_data(vector) + bit / 64 * WORD_BYTES);
    unsigned spare = 64 - type->bits;
    uint64_t at_top = word >> bit % 64 << spare;
    if (type->form == TAGGED)
        return word;
    return 2 * (type->form == SIGNED ? (uint64_t)((int64_t)at_top >> spare) : at_top >> spare);
}

void vector_bytes(struct sbcl_image *image, lisp_object vector, struct buffer *out)
{
    const struct element_type *type = element_type(image, vector);
    sbcl_require(image, type && type->bits == 8);
    size_t length = length_within(image, vector, MAX_VECTOR_LENGTH);
    remote_copy(&image->base.memory, vector_data(vector), buffer_reserve(out, length), length);
    buffer_resize(out, out->size + length);
}

bool is_string(struct sbcl_image *image, lisp_object object)
{
    enum widetag widetag = has_lowtag(object, LOWTAG_OTHER) ? object_widetag(image, object) : 0;
    return widetag == WIDETAG_BASE_STRING || widetag == WIDETAG_CHARACTER_STRING ||
           widetag == WIDETAG_COMPLEX_BASE_STRING || widetag == WIDETAG_COMPLEX_CHARACTER_STRING;
}

void string_text(struct sbcl_image *image, lisp_object string, struct buffer *out)
{
    sbcl_require(image, is_string(image, string));
    uint64_t length = length_within(image, string, MAX_STRING_LENGTH);
    uint64_t first = 0;
    const struct sbcl_layout *layout = &image->layout;
    if (object_widetag(image, string) >= WIDETAG_COMPLEX_BASE_STRING) {
        first = object_index(image, object_word(image, string, layout->array_displacement_word));
        string = object_word(image, string, layout->array_data_word);
    }
    enum widetag widetag = object_widetag(image, string);
    sbcl_require(image, widetag == WIDETAG_BASE_STRING || widetag == WIDETAG_CHARACTER_STRING);
    sbcl_require(image, first + length <= length_within(image, string, MAX_VECTOR_LENGTH));
    size_t width = widetag == WIDETAG_BASE_STRING ? 1 : 4;
    for (uint64_t i = first; i < first + length && sbcl_is_sound(image); i++)
        syntax_append_code_point(
            out, remote_number(&image->base.memory, vector_data(string) + i * width, width));
}

static void require_symbol(struct sbcl_image *image, lisp_object symbol)
{
    sbcl_require(image, has_lowtag(symbol, LOWTAG_OTHER) &&
                            object_widetag(image, symbol) == WIDETAG_SYMBOL);
}

lisp_object symbol_name_string(struct sbcl_image *image, lisp_object symbol)
{
    require_symbol(image, symbol);
    return object_word(image, symbol, image->layout.symbol_name_word) & SYMBOL_NAME_MASK;
}

void symbol_name(struct sbcl_image *image, lisp_object symbol, struct buffer *out)
{
    string_text(image, symbol_name_string(image, symbol), out);
}

lisp_object symbol_value(struct sbcl_image *image, lisp_object symbol)
{
    require_symbol(image, symbol);
    return object_word(image, symbol, SYMBOL_VALUE_WORD);
}

uint64_t symbol_package_key(struct sbcl_image *image, lisp_object symbol)
{
    require_symbol(image, symbol);
    uint64_t address = object_address(symbol) + image->layout.package_offset;
    return remote_number(&image->base.memory, address, image->layout.package_size);
}
