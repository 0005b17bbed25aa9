#include "symbols/heap/printer.h"

#include <math.h>

enum { MAX_DEPTH = 64, MAX_PRINTED_BYTES = 1 << 18 };

static void print_list(struct printer *printer, lisp_object list)
{
    struct lisp_image *image = printer->image;
    lisp_object car, cdr;
    for (const char *before = "("; !image->memory.failed && printer->split(image, list, &car, &cdr);
         before = " ") {
        buffer_append_text(printer->out, before);
        printer_append(printer, car);
        list = cdr;
    }
    if (list != image->nil) {
        buffer_append_text(printer->out, " . ");
        printer_append(printer, list);
    }
    buffer_append_text(printer->out, ")");
}

void printer_append(struct printer *printer, lisp_object object)
{
    struct lisp_image *image = printer->image;
    if (!remote_require(&image->memory,
                        printer->depth < MAX_DEPTH && printer->out->size < MAX_PRINTED_BYTES))
        return;
    printer->depth++;
    lisp_object car, cdr;
    if (object == image->nil)
        buffer_append_text(printer->out, "COMMON-LISP:NIL");
    else if (printer->split(image, object, &car, &cdr))
        print_list(printer, object);
    else
        printer->print_atom(printer, object);
    printer->depth--;
}

void printer_append_opaque(struct printer *printer, lisp_object class_name)
{
    buffer_append_text(printer->out, "#<");
    printer_append(printer, class_name);
    buffer_append_text(printer->out, ">");
}

void printer_append_float(struct printer *printer, uint64_t bits, bool is_double)
{
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    double number = is_double ? wide.value : narrow.value;
    if (isfinite(number))
        syntax_append_float(printer->out, number, is_double);
    else
        buffer_append_text(printer->out, "#<COMMON-LISP:FLOAT>");
}
