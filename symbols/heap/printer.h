/* Writing a function's name as PRIN1 does when *PACKAGE* is KEYWORD. */
#pragma once

#include "symbols/heap/image.h"
#include "symbols/heap/syntax.h"

struct printer {
    struct lisp_image *image;
    struct buffer *out;
    /* If OBJECT is a cons, returns true with its parts. */
    bool (*split)(struct lisp_image *image, lisp_object object, lisp_object *car, lisp_object *cdr);
    /* Appends anything but NIL and a cons. */
    void (*print_atom)(struct printer *printer, lisp_object object);
    unsigned depth;
};

/* Appends OBJECT. A circular or huge one fails the pass. */
void printer_append(struct printer *printer, lisp_object object);
/* Appends #<CLASS-NAME>, which stands for what only Lisp code could print. */
void printer_append_opaque(struct printer *printer, lisp_object class_name);
/* BITS are those of a double or of a single float. */
void printer_append_float(struct printer *printer, uint64_t bits, bool is_double);
