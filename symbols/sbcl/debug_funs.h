/* The compiler's record of the functions within one code object, in both of its formats. */
#pragma once

#include "symbols/sbcl/image.h"
#include "util/buffer.h"
#include "util/cursor.h"

#define NO_FORM UINT32_MAX

/*
 * A code object has the functions' bodies, and after them, in the same order, their rarely run
 * parts, which SBCL calls "elsewhere". Offsets count from the first instruction.
 */
struct debug_fun {
    lisp_object name;
    uint32_t start, elsewhere;
    bool is_entry;     /* it only takes the arguments, on behalf of a function with the same name */
    uint32_t toplevel; /* the number of the top-level form; NO_FORM if each location has its own */
    uint32_t form;     /* the number of the subform that defines it, or NO_FORM */
    uint32_t variable_count;
    struct buffer locations; /* encoded; see locations.h */
};

typedef VECTOR(struct debug_fun) debug_fun_vector;

/* Appends the functions of a COMPILED-DEBUG-INFO. Their locations are left out unless wanted. */
void debug_funs_read(struct sbcl_image *image, lisp_object info, bool wants_locations,
                     debug_fun_vector *funs);
void debug_funs_deinit(debug_fun_vector *funs);

/* The bytes of some integers are a row of numbers, without the zeros at its end. WORDS keeps them.
 */
struct cursor integer_numbers(struct sbcl_image *image, lisp_object integer, object_vector *words);
/* Reads a number that is written seven bits at a time, lowest first. */
uint32_t cursor_varint(struct cursor *cursor);
/* Steps over a count and that many numbers, which is also how strings are written. */
void cursor_skip_varints(struct cursor *cursor);
