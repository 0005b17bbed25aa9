/*
 * Finds forms in Lisp text, as the standard reader would, without building or evaluating any.
 * Where the outcome would depend on the image (#., an unknown feature, a reader macro), it stops.
 */
#pragma once

#include "symbols/source/dialect.h"
#include "util/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct lisp_text {
    const char *bytes;
    size_t size;
    const char *feature; /* of the dialect that read it */
};

typedef VECTOR(uint32_t) position_vector;

/*
 * Appends where each list of the form that is read from POSITION on starts, by form number, for as
 * long as that is certain. The first is the top-level form itself.
 */
void lisp_forms_number(const struct lisp_text *text, size_t position, enum form_numbering numbering,
                       position_vector *starts);

struct form_bounds {
    uint32_t start, end; /* the end is 0 if it is not certain */
};

/* Of the form that is read from POSITION on. A feature expression before it is part of it. */
struct form_bounds lisp_forms_bounds(const struct lisp_text *text, size_t position);

/* Appends the position from which each top-level form is read, for as long as that is certain. */
void lisp_forms_enumerate(const struct lisp_text *text, position_vector *positions);

/* Appends the start and the end of each top-level list, for as long as they are certain. */
void lisp_forms_delimit(const struct lisp_text *text, position_vector *bounds);
