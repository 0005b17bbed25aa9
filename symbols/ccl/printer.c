#include "symbols/ccl/printer.h"

#include "symbols/heap/printer.h"

#include <string.h>

enum { MAX_BIGNUM_DIGITS = 128 };

static bool is_exported(struct ccl_image *image, lisp_object package, lisp_object symbol)
{
    AUTO_VECTOR object_vector externals = {0};
    ccl_package_symbols(image, package, PACKAGE_EXTERNALS, &externals);
    vector_each (external, &externals)
        if (*external == symbol)
            return true;
    return false;
}

static void print_symbol(struct ccl_image *image, lisp_object symbol, struct buffer *out)
{
    AUTO_BUFFER struct buffer name = {0};
    AUTO_BUFFER struct buffer home = {0};
    ccl_symbol_name(image, symbol, &name);
    /* A symbol that names a type keeps its predicate beside its package. */
    lisp_object package = ccl_element(image, symbol, SUBTAG_SYMBOL, SYMBOL_PACKAGE);
    if (ccl_has_tag(package, TAG_CONS))
        package = ccl_car(image, package);
    if (package == CCL_NIL) {
        syntax_append_symbol(out, SYNTAX_CCL, NULL, false, buffer_text(&name));
        return;
    }
    ccl_package_name(image, package, &home);
    bool is_keyword = strcmp(buffer_text(&home), "KEYWORD") == 0;
    syntax_append_symbol(out, SYNTAX_CCL, buffer_text(&home),
                         is_keyword || is_exported(image, package, symbol), buffer_text(&name));
}

/* Its digits have 32 bits, so the last word may be only half of one. */
static void print_bignum(struct ccl_image *image, lisp_object bignum, struct buffer *out)
{
    uint64_t words[MAX_BIGNUM_DIGITS / 2];
    uint64_t digits = ccl_length(image, bignum), count = (digits + 1) / 2;
    if (!ccl_require(image, digits > 0 && digits <= MAX_BIGNUM_DIGITS) || !count)
        return;
    for (uint64_t i = 0; i < count; i++) {
        words[i] = ccl_element(image, bignum, SUBTAG_BIGNUM, i);
        if (2 * i + 1 == digits)
            words[i] = (uint64_t)(int64_t)(int32_t)words[i];
    }
    syntax_append_integer(out, words, count);
}

static void print_by_subtag(struct printer *printer, lisp_object object)
{
    struct ccl_image *image = as_ccl(printer->image);
    AUTO_BUFFER struct buffer text = {0};
    enum ccl_subtag subtag = ccl_subtag(image, object);
    switch (subtag) {
    case SUBTAG_SYMBOL:
        print_symbol(image, object, printer->out);
        break;
    case SUBTAG_STRING:
        ccl_string_text(image, object, &text);
        syntax_append_string(printer->out, buffer_text(&text));
        break;
    case SUBTAG_BIGNUM:
        print_bignum(image, object, printer->out);
        break;
    case SUBTAG_RATIO:
        printer_append(printer, ccl_element(image, object, subtag, 0));
        buffer_append_text(printer->out, "/");
        printer_append(printer, ccl_element(image, object, subtag, 1));
        break;
    case SUBTAG_DOUBLE_FLOAT:
        printer_append_float(printer, ccl_element(image, object, subtag, 0), true);
        break;
    case SUBTAG_INSTANCE: {
        lisp_object wrapper = ccl_element(image, object, subtag, INSTANCE_WRAPPER);
        lisp_object class = ccl_element(image, wrapper, SUBTAG_ISTRUCT, WRAPPER_CLASS);
        printer_append_opaque(printer, ccl_slot(image, class, CLASS_NAME));
        break;
    }
    default:
        ccl_require(image, subtag != 0);
        buffer_append_text(printer->out, subtag == SUBTAG_FUNCTION ? "#<COMMON-LISP:FUNCTION>"
                                                                   : "#<COMMON-LISP:T>");
    }
}

static void print_atom(struct printer *printer, lisp_object object)
{
    if (ccl_is_fixnum(object))
        syntax_append_integer(printer->out, &(uint64_t){(int64_t)object >> CCL_FIXNUM_SHIFT}, 1);
    else if (ccl_has_tag(object, TAG_SINGLE_FLOAT))
        printer_append_float(printer, object >> 32, false);
    else if ((uint8_t)object == SUBTAG_CHARACTER)
        syntax_append_character(printer->out, (uint32_t)(object >> 8));
    else
        print_by_subtag(printer, object);
}

static bool split(struct lisp_image *image, lisp_object object, lisp_object *car, lisp_object *cdr)
{
    if (!ccl_has_tag(object, TAG_CONS))
        return false;
    *car = ccl_car(as_ccl(image), object);
    *cdr = ccl_cdr(as_ccl(image), object);
    return true;
}

/* An EQL specializer has fewer slots than any class. */
static void print_specializer(struct printer *printer, lisp_object specializer)
{
    struct ccl_image *image = as_ccl(printer->image);
    if (ccl_subtag(image, specializer) != SUBTAG_INSTANCE) {
        printer_append(printer, specializer);
    } else if (ccl_length(image, ccl_element(image, specializer, SUBTAG_INSTANCE, INSTANCE_SLOTS)) >
               CLASS_NAME) {
        printer_append(printer, ccl_slot(image, specializer, CLASS_NAME));
    } else {
        buffer_append_text(printer->out, "(COMMON-LISP:EQL ");
        printer_append(printer, ccl_slot(image, specializer, EQL_SPECIALIZER_OBJECT));
        buffer_append_text(printer->out, ")");
    }
}

static void print_method(struct printer *printer, lisp_object method)
{
    struct ccl_image *image = as_ccl(printer->image);
    buffer_append_text(printer->out, "(COMMON-LISP:METHOD ");
    printer_append(printer, ccl_slot(image, method, METHOD_NAME));
    for (lisp_object list = ccl_slot(image, method, METHOD_QUALIFIERS);
         list != CCL_NIL && ccl_is_sound(image); list = ccl_cdr(image, list)) {
        buffer_append_text(printer->out, " ");
        printer_append(printer, ccl_car(image, list));
    }
    lisp_object list = ccl_slot(image, method, METHOD_SPECIALIZERS);
    buffer_append_text(printer->out, list == CCL_NIL ? " COMMON-LISP:NIL" : " (");
    while (list != CCL_NIL && ccl_is_sound(image)) {
        print_specializer(printer, ccl_car(image, list));
        list = ccl_cdr(image, list);
        buffer_append_text(printer->out, list == CCL_NIL ? ")" : " ");
    }
    buffer_append_text(printer->out, ")");
}

void ccl_print_name(struct ccl_image *image, lisp_object name, struct buffer *out)
{
    struct printer printer = {&image->base, out, split, print_atom};
    enum ccl_subtag subtag = ccl_subtag(image, name);
    if (name == CCL_NIL)
        buffer_append_text(out, "(COMMON-LISP:LAMBDA)");
    else if (subtag == SUBTAG_INSTANCE)
        print_method(&printer, name);
    else if (ccl_require(image, subtag == SUBTAG_SYMBOL || subtag == SUBTAG_STRING ||
                                    ccl_has_tag(name, TAG_CONS)))
        printer_append(&printer, name);
}
