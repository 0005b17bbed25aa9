#include "symbols/lisp.h"

const struct front ecl_fronts[] = {
    {"", PATTERNS("ecl_interpret", "SI:EVAL-WITH-ENV", "SI:TOP-LEVEL"), CONDUCT_EVALUATES},
    {"allocation", PATTERNS("ecl_cons", "ecl_list1", "ecl_alloc*")},
    {"(SETF GETHASH)", PATTERNS("SI:HASH-SET")},
    {0},
};
