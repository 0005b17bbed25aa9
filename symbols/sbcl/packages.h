/* The packages of an image, as far as the printing and finding of symbols need them. */
#pragma once

#include "symbols/sbcl/image.h"

struct lisp_package {
    uint64_t key; /* what its symbols hold: its number, or in older releases a pointer */
    char *name;
    object_vector externals;   /* in order of address */
    struct word_map variables; /* by the hash of the name; empty until one is asked for */
};

/*
 * Records every package that has not been, and whose name can be read. A symbol from the core never
 * moves, so this record serves to print it even while a collection is moving the packages' tables.
 */
void packages_record_first(struct sbcl_image *image);

/* These look among the first packages, while the image is loaded. They return 0 for none. */
struct lisp_package *packages_find(struct sbcl_image *image, const char *name);
/* A symbol that is present in PACKAGE, and whose global value is a fixnum or a pointer. */
lisp_object packages_find_variable(struct sbcl_image *image, const char *package, const char *name);
lisp_object packages_find_external(struct sbcl_image *image, const char *package, const char *name);
/* Any symbol that is present in it now. It is slow. */
lisp_object packages_find_symbol(struct sbcl_image *image, const char *package, const char *name);

/* Adds the symbols that are present in PACKAGE now, and sorts all by address. */
void package_symbols(struct sbcl_image *image, const struct lisp_package *package,
                     object_vector *symbols);

/* The vector of symbols behind the slot TABLE of a package. */
lisp_object package_cells(struct sbcl_image *image, lisp_object package, const char *table);

/* Returns NULL if SYMBOL has no home, or the pass fails. The result lives as long as the pass. */
const struct lisp_package *package_of_symbol(struct sbcl_image *image, lisp_object symbol);
bool package_exports(const struct lisp_package *package, lisp_object symbol);

/* Empties a map of packages. */
void packages_forget(struct word_map *packages);
