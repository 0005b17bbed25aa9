#include "symbols/lisps.h"

#include <stddef.h>

const struct lisp *const lisps[] = {&lisp_sbcl, &lisp_ccl, &lisp_ecl, NULL};

static const struct other_lisp others[] = {
    {"CLISP", "lisp.run"},
    {"ABCL", "libjvm.so", "*abcl*"},
    {"ABCL", "libjvm.so", "*org.armedbear.lisp*"},
    {"GCL", "saved_*gcl*"},
    {"LispWorks", "lispworks-*"},
    {"Allegro CL", "libacl[i0-9]*.so"},
    {0},
};

const struct lisp_list known_lisps = {lisps, others};
