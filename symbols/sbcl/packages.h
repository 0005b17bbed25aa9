/* The packages of an image, as far as the printing and finding of symbols need them. */
#pragma once

#include "symbols/sbcl/image.h"

struct lisp_package {
    char *name;
    object_vector externals; /* in order of address */
};

/*
 * Records every package. A symbol from the core never moves, so this record serves to print it
 * even while a collection is moving the packages' tables.
 */
void packages_record_first(struct sbcl_image *image);
/* Sets `symbols` in IMAGE. */
void packages_find_known_symbols(struct sbcl_image *image);

/* Returns NULL if SYMBOL has no home, or the pass fails. The result lives as long as the pass. */
const struct lisp_package *package_of_symbol(struct sbcl_image *image, lisp_object symbol);
bool package_exports(const struct lisp_package *package, lisp_object symbol);

/* Empties a map of packages. */
void packages_forget(struct word_map *packages);
