/* These names are from CCL's source. */
#include "symbols/lisp.h"

const struct role_table ccl_roles = {
    .names[ROLE_COLLECTOR] = PATTERNS("gc_like_from_xp", "gc_from_xp", "gc_from_tcr"),
    .names[ROLE_COMPILER] = PATTERNS("CCL:COMPILE-NAMED-FUNCTION", "CCL:%COMPILE-FILE"),
    .names[ROLE_FORMAT] = PATTERNS("CCL:SUB-FORMAT"),
    .names[ROLE_PRINTER] = PATTERNS("CCL:WRITE-INTERNAL*", "CCL:WRITE-A-FROB"),
    .names[ROLE_HASH_GROWTH] = PATTERNS("CCL:GROW-HASH-TABLE", "CCL:%GROW-HASH-TABLE",
                                        "CCL:%REHASH", "CCL:*LOCK-FREE-REHASH*"),
    .names[ROLE_BIGNUM_MULTIPLICATION] = PATTERNS("CCL:MULTIPLY-BIGNUM*"),
    .names[ROLE_BIGNUM] = PATTERNS("CCL:*BIGNUM*"),
    .names[ROLE_METHOD_LOOKUP] = PATTERNS("CCL:%FIND-*-COMBINED-METHOD"),
    .names[ROLE_DISPATCH] = PATTERNS("CCL:*-DCODE"),
    .names[ROLE_ARRAY_ACCESS] =
        PATTERNS("CCL:%A[RS]E[FT][123]", "CCL:ASET", "CCL:ARRAY-DATA-AND-OFFSET",
                 "_SPbuiltin_a[rs]e[ft]1", "_SPa[rs]e[ft][23]"),
    .names[ROLE_ARITHMETIC] =
        PATTERNS("CCL:[-+*/<>=]-2", "CCL:[<>/]=-2", "_SPbuiltin_plus", "_SPbuiltin_minus",
                 "_SPbuiltin_times", "_SPbuiltin_div", "_SPbuiltin_[gl][te]"),
    .names[ROLE_INTERPRETER_LOOP] = PATTERNS("CCL:CHEAP-EVAL*"),
    .names[ROLE_SYSTEM] = PATTERNS("start_lisp"),
    .packages = PATTERNS("CCL", "X86", "X8664", "ARCH", "GRAY", "INSPECTOR", "SETF"),
};
