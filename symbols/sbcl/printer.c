#include "symbols/sbcl/printer.h"

#include "symbols/heap/syntax.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/structures.h"

#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_PRINTED_BYTES = 1 << 18 };

static void print_object(struct sbcl_image *image, lisp_object object, unsigned depth,
                         struct buffer *out);

static void print_symbol(struct sbcl_image *image, lisp_object symbol, struct buffer *out)
{
    const struct lisp_package *package = package_of_symbol(image, symbol);
    if (!package) {
        buffer_append_text(out, "#:");
    } else if (strcmp(package->name, "KEYWORD") == 0) {
        buffer_append_text(out, ":");
    } else {
        syntax_append_token(out, package->name);
        buffer_append_text(out, package_exports(package, symbol) ? ":" : "::");
    }
    AUTO_BUFFER struct buffer name = {0};
    symbol_name(image, symbol, &name);
    syntax_append_token(out, buffer_text(&name));
}

static void print_string(struct sbcl_image *image, lisp_object string, struct buffer *out)
{
    AUTO_BUFFER struct buffer text = {0};
    string_text(image, string, &text);
    syntax_append_string(out, buffer_text(&text));
}

static void print_integer(struct sbcl_image *image, lisp_object integer, struct buffer *out)
{
    AUTO_VECTOR object_vector words = {0};
    integer_words(image, integer, &words);
    syntax_append_integer(out, words.items, words.count);
}

static void print_float(struct sbcl_image *image, lisp_object object, bool is_double,
                        struct buffer *out)
{
    union {
        uint64_t bits;
        double value;
    } wide = {is_double ? object_word(image, object, 1) : 0};
    union {
        uint32_t bits;
        float value;
    } narrow = {object >> 32};
    double number = is_double ? wide.value : narrow.value;
    if (isfinite(number))
        syntax_append_float(out, number, is_double);
    else
        buffer_append_text(out, "#<COMMON-LISP:FLOAT>");
}

static void print_character(lisp_object object, struct buffer *out)
{
    uint32_t character = (uint32_t)(object >> 8);
    const char *name = syntax_character_name(character);
    buffer_printf(out, "#\\%s", name ? name : "");
    if (!name)
        character_text(character, out);
}

static void print_list(struct sbcl_image *image, lisp_object list, unsigned depth,
                       struct buffer *out)
{
    for (const char *before = "("; is_cons(image, list); before = " ") {
        buffer_append_text(out, before);
        print_object(image, cons_car(image, list), depth + 1, out);
        list = cons_cdr(image, list);
    }
    if (list != image->nil) {
        buffer_append_text(out, " . ");
        print_object(image, list, depth + 1, out);
    }
    buffer_append_text(out, ")");
}

static void print_vector(struct sbcl_image *image, lisp_object vector, unsigned depth,
                         struct buffer *out)
{
    bool is_bits = object_widetag(image, vector) == WIDETAG_BITS;
    uint64_t length = vector_length(image, vector);
    buffer_append_text(out, is_bits ? "#*" : "#(");
    for (uint64_t i = 0; i < length && sbcl_is_sound(image); i++) {
        buffer_append_text(out, i && !is_bits ? " " : "");
        print_object(image, vector_element(image, vector, i), depth + 1, out);
    }
    buffer_append_text(out, is_bits ? "" : ")");
}

static void print_instance(struct sbcl_image *image, lisp_object instance, unsigned depth,
                           struct buffer *out)
{
    /* The compiler puts these markers where it has shortened a name. */
    if (structure_is(image, instance, "DEBUG-NAME-MARKER")) {
        bool is_sharp = instance == symbol_value(image, image->symbols[SYMBOL_NAME_SHARP]);
        buffer_append_text(out, is_sharp ? "#" : "...");
        return;
    }
    buffer_append_text(out, "#<");
    print_object(image, instance_class_name(image, instance), depth + 1, out);
    buffer_append_text(out, ">");
}

static void print_by_widetag(struct sbcl_image *image, lisp_object object, unsigned depth,
                             struct buffer *out)
{
    enum widetag widetag = object_widetag(image, object);
    switch (widetag) {
    case WIDETAG_SYMBOL:
        print_symbol(image, object, out);
        break;
    case WIDETAG_BIGNUM:
        print_integer(image, object, out);
        break;
    case WIDETAG_RATIO:
        print_integer(image, object_word(image, object, 1), out);
        buffer_append_text(out, "/");
        print_integer(image, object_word(image, object, 2), out);
        break;
    case WIDETAG_SINGLE_FLOAT:
    case WIDETAG_DOUBLE_FLOAT:
        print_float(image, object, widetag == WIDETAG_DOUBLE_FLOAT, out);
        break;
    case WIDETAG_CHARACTER:
        print_character(object, out);
        break;
    case WIDETAG_INSTANCE:
    case WIDETAG_FUNCALLABLE_INSTANCE:
        print_instance(image, object, depth, out);
        break;
    default:
        /* The low byte of every header ends in binary 01, and a forwarded object's is just that. */
        sbcl_require(image, widetag % 4 == 1 && widetag > 1);
        buffer_append_text(out, has_lowtag(object, LOWTAG_FUNCTION) ? "#<COMMON-LISP:FUNCTION>"
                                                                    : "#<COMMON-LISP:T>");
    }
}

static void print_object(struct sbcl_image *image, lisp_object object, unsigned depth,
                         struct buffer *out)
{
    if (!sbcl_require(image, depth < MAX_DEPTH && out->size < MAX_PRINTED_BYTES))
        return;
    if (object == image->nil)
        buffer_append_text(out, "COMMON-LISP:NIL");
    else if (is_fixnum(object))
        print_integer(image, object, out);
    else if (is_cons(image, object))
        print_list(image, object, depth, out);
    else if (is_string(image, object))
        print_string(image, object, out);
    else if (is_vector(image, object))
        print_vector(image, object, depth, out);
    else
        print_by_widetag(image, object, depth, out);
}

void sbcl_print(struct sbcl_image *image, lisp_object object, struct buffer *out)
{
    print_object(image, object, 0, out);
}
