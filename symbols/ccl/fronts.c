/* These names are from CCL's source. */
#include "symbols/lisp.h"

const struct front ccl_fronts[] = {
    {"", PATTERNS("CCL:CHEAP-EVAL*", "CCL:TOPLEVEL*", "CCL:CALL-CHECK-REGS"), CONDUCT_EVALUATES},
    {"APPEND", PATTERNS("CCL:APPEND-2")},
    {"(SETF GETHASH)", PATTERNS("CCL:PUTHASH")},
    {FRONT_ITSELF, .packages = PATTERNS("CCL")},
    {0},
};
