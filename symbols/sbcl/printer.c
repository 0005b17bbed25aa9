#include "symbols/sbcl/printer.h"

#include "symbols/heap/printer.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/structures.h"

static void print_symbol(struct sbcl_image *image, lisp_object symbol, struct buffer *out)
{
    const struct lisp_package *package = package_of_symbol(image, symbol);
    AUTO_BUFFER struct buffer name = {0};
    symbol_name(image, symbol, &name);
    syntax_append_symbol(out, SYNTAX_SBCL, package ? package->name : NULL,
                         package && package_exports(package, symbol), buffer_text(&name));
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

static void print_vector(struct printer *printer, lisp_object vector)
{
    struct sbcl_image *image = as_sbcl(printer->image);
    bool is_bits = object_widetag(image, vector) == WIDETAG_BITS;
    uint64_t length = vector_length(image, vector);
    buffer_append_text(printer->out, is_bits ? "#*" : "#(");
    for (uint64_t i = 0; i < length && sbcl_is_sound(image); i++) {
        buffer_append_text(printer->out, i && !is_bits ? " " : "");
        printer_append(printer, vector_element(image, vector, i));
    }
    buffer_append_text(printer->out, is_bits ? "" : ")");
}

static void print_instance(struct printer *printer, lisp_object instance)
{
    struct sbcl_image *image = as_sbcl(printer->image);
    /* The compiler puts these markers where it has shortened a name. */
    if (structure_is(image, instance, "DEBUG-NAME-MARKER")) {
        lisp_object sharp = image->symbols[SYMBOL_NAME_SHARP];
        bool is_sharp = sharp && instance == symbol_value(image, sharp);
        buffer_append_text(printer->out, is_sharp ? "#" : "...");
    } else {
        printer_append_opaque(printer, instance_class_name(image, instance));
    }
}

static void print_by_widetag(struct printer *printer, lisp_object object)
{
    struct sbcl_image *image = as_sbcl(printer->image);
    struct buffer *out = printer->out;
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
        printer_append_float(printer, object >> 32, false);
        break;
    case WIDETAG_DOUBLE_FLOAT:
        printer_append_float(printer, object_word(image, object, 1), true);
        break;
    case WIDETAG_CHARACTER:
        syntax_append_character(out, (uint32_t)(object >> 8));
        break;
    case WIDETAG_INSTANCE:
    case WIDETAG_FUNCALLABLE_INSTANCE:
        print_instance(printer, object);
        break;
    default:
        sbcl_require(image, widetag != WIDETAG_NONE);
        buffer_append_text(out, has_lowtag(object, LOWTAG_FUNCTION) ? "#<COMMON-LISP:FUNCTION>"
                                                                    : "#<COMMON-LISP:T>");
    }
}

static void print_atom(struct printer *printer, lisp_object object)
{
    struct sbcl_image *image = as_sbcl(printer->image);
    if (is_fixnum(object))
        print_integer(image, object, printer->out);
    else if (is_string(image, object))
        print_string(image, object, printer->out);
    else if (is_vector(image, object))
        print_vector(printer, object);
    else
        print_by_widetag(printer, object);
}

static bool split(struct lisp_image *base, lisp_object object, lisp_object *car, lisp_object *cdr)
{
    if (!is_cons(as_sbcl(base), object))
        return false;
    *car = cons_car(as_sbcl(base), object);
    *cdr = cons_cdr(as_sbcl(base), object);
    return true;
}

void sbcl_print(struct sbcl_image *image, lisp_object object, struct buffer *out)
{
    printer_append(&(struct printer){&image->base, out, split, print_atom}, object);
}
