/* SBCL's objects, as symbols/heap/printer.h writes them. */
#pragma once

#include "symbols/sbcl/image.h"
#include "util/buffer.h"

/*
 * Appends OBJECT. One whose printed form only Lisp code could give comes out as #<ITS-CLASS>.
 * A circular or huge object fails the pass.
 */
void sbcl_print(struct sbcl_image *image, lisp_object object, struct buffer *out);
